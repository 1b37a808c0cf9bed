cmake_minimum_required(VERSION 3.18)
project(nearmiss VERSION 0.2.0 LANGUAGES C ASM)

option(NM_SANITIZE "Build the unit tests and fuzz harnesses, with clang's sanitizers" OFF)
option(NM_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
find_program(CMAKE_C_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_C_COMPILER_LAUNCHER)
  set(CMAKE_C_COMPILER_LAUNCHER "")
endif()

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wformat=2 -Wno-format-nonliteral -Wno-missing-field-initializers
                    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation> -Wno-psabi
                    $<$<BOOL:${NM_WERROR}>:-Werror>)

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET
                  libarchive libcrypto libpcap capstone libelf libdw jansson expat libxxhash lua5.4 zlib)

include(cmake/generated.cmake)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cli/main\\.c$")
add_library(core STATIC ${sources} ${generated_sources})
target_include_directories(core PUBLIC src ${PROJECT_SOURCE_DIR})
target_compile_definitions(core PUBLIC NM_VERSION="${PROJECT_VERSION}")
target_link_libraries(core PUBLIC PkgConfig::LIBS m)

add_executable(nearmiss src/cli/main.c)
target_link_libraries(nearmiss PRIVATE core)

foreach(part shim examples bench tests packaging)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
if(NM_SANITIZE)
  include(cmake/sanitized_tests.cmake)
endif()
