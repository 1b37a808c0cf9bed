# The library that fakes changes of user in a one-user sandbox. The program carries it as data.
add_library(ids MODULE ids.c owners.c)
# With no debug information: Valgrind 3.19 dies on clang's.
target_compile_options(ids PRIVATE -O2 -g0 -fno-sanitize=all)
target_link_options(ids PRIVATE -fno-sanitize=all -Wl,-z,now,-z,defs,-Bsymbolic)

set(image ${CMAKE_CURRENT_BINARY_DIR}/image.S)
add_custom_command(OUTPUT ${image} DEPENDS ids image.S.in
                   COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/image.S.in ${image})
add_library(ids_image STATIC ${image})
target_compile_definitions(ids_image PRIVATE "IDS_FILE=\"$<TARGET_FILE:ids>\"")
target_link_libraries(core PUBLIC ids_image)
