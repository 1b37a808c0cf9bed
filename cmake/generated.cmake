# The two tables that follow from the files present: the commands, and the built-in descriptions.

function(write_generated name content)
  set(path ${PROJECT_BINARY_DIR}/generated/${name})
  file(GENERATE OUTPUT ${path} CONTENT "${content}")
  set(generated_sources ${generated_sources} ${path} PARENT_SCOPE)
endfunction()

file(GLOB command_files CONFIGURE_DEPENDS src/cli/commands/*.c)
set(declarations "#include \"cli/command.h\"\n")
set(rows "")
foreach(path ${command_files})
  get_filename_component(name ${path} NAME_WE)
  string(APPEND declarations "extern const struct nm_command nm_command_${name};\n")
  string(APPEND rows "&nm_command_${name}, ")
endforeach()
write_generated(commands.c
  "${declarations}const struct nm_command *const nm_commands[] = { ${rows}NULL };\n")

file(GLOB description_files CONFIGURE_DEPENDS protocols/*.nm)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${description_files})
set(declarations "#include \"protocol/builtin.h\"\n")
set(rows "")
foreach(path ${description_files})
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND declarations "static const uint8_t text_${name}[] = { ${bytes} 0 };\n")
  string(APPEND rows "{ \"${name}\", { text_${name}, sizeof text_${name} - 1 } }, ")
endforeach()
write_generated(builtins.c
  "${declarations}const struct nm_builtin nm_builtins[] = { ${rows}{ 0 } };\n")
