# What follows from the files present: the commands, the built-in descriptions, and embedded text.

function(write_generated name content)
  set(path ${PROJECT_BINARY_DIR}/generated/${name})
  file(GENERATE OUTPUT ${path} CONTENT "${content}")
  set(generated_sources ${generated_sources} ${path} PARENT_SCOPE)
endfunction()

# A file as the initialiser of an array of bytes, with a zero at the end.
function(read_as_initialiser path variable)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  set(${variable} "{ ${bytes} 0 }" PARENT_SCOPE)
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

function(write_descriptions table pattern)
  file(GLOB description_files CONFIGURE_DEPENDS ${pattern})
  set(declarations "#include \"protocol/builtin.h\"\n")
  set(rows "")
  foreach(path ${description_files})
    get_filename_component(name ${path} NAME_WE)
    read_as_initialiser(${path} bytes)
    string(APPEND declarations "static const uint8_t text_${name}[] = ${bytes};\n")
    string(APPEND rows "{ \"${name}\", { text_${name}, sizeof text_${name} - 1 } }, ")
  endforeach()
  write_generated(${table}.c
    "${declarations}const struct nm_builtin nm_${table}[] = { ${rows}{ 0 } };\n")
  set(generated_sources ${generated_sources} PARENT_SCOPE)
endfunction()

write_descriptions(builtins protocols/*.nm)
write_descriptions(libraries protocols/library/*.nm)

# src/report/style.css becomes the string nm_file_report_style_css, and so on.
file(GLOB embedded_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/*/*.css src/*/*.py)
set(definitions "")
foreach(path ${embedded_files})
  string(MAKE_C_IDENTIFIER nm_file_${path} name)
  read_as_initialiser(${PROJECT_SOURCE_DIR}/src/${path} bytes)
  string(APPEND definitions "const char ${name}[] = ${bytes};\n")
endforeach()
write_generated(embedded.c "${definitions}")
