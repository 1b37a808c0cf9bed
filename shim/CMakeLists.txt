# The library that is preloaded into servers. The program carries it as data.
#
# Its code runs in place of system calls, which keep the vector registers, and on threads whose
# thread pointer it is changing. So it uses neither, and calls no built-in function of libc.
file(GLOB shim_sources CONFIGURE_DEPENDS *.c *.S heap/*.c session/*.c session/*.S
     session/*/*.c session/*/*.S)
add_library(shim MODULE ${shim_sources})
target_include_directories(shim PRIVATE .)
target_compile_options(shim PRIVATE -O2 -fvisibility=hidden -fno-sanitize=all -fno-builtin
                       -mgeneral-regs-only -fno-stack-protector -fcf-protection=none
                       -fasynchronous-unwind-tables -fno-delete-null-pointer-checks
                       -U_FORTIFY_SOURCE)
target_link_options(shim PRIVATE -fno-sanitize=all -Wl,-z,now,-z,defs,-Bsymbolic)
target_link_libraries(shim PRIVATE ${CMAKE_DL_LIBS})

set(image ${CMAKE_CURRENT_BINARY_DIR}/image.S)
add_custom_command(OUTPUT ${image} DEPENDS shim image.S.in
                   COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/image.S.in ${image})
add_library(shim_image STATIC ${image})
target_compile_definitions(shim_image PRIVATE "SHIM_FILE=\"$<TARGET_FILE:shim>\"")
target_link_libraries(core PUBLIC shim_image)
target_sources(core PRIVATE probes_x86_64.c)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/ids/CMakeLists.txt)
  add_subdirectory(ids)
endif()
