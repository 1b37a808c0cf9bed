# Each tests/unit/NAME_test.c and tests/fuzz/NAME_fuzz.c is a program and a test. Other C files in
# tests/unit are helpers for both. A harness starts from tests/fuzz/seeds/NAME, where that exists.

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(core PUBLIC ${sanitizers} -O1 -gline-tables-only -fno-omit-frame-pointer
                       PRIVATE -fsanitize=fuzzer-no-link
                               -fno-sanitize-coverage=trace-cmp,stack-depth)
target_link_options(core PUBLIC ${sanitizers})
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
enable_testing()

file(GLOB helpers CONFIGURE_DEPENDS tests/unit/*.c)
list(FILTER helpers EXCLUDE REGEX "_test\\.c$")
add_library(test_helpers STATIC ${helpers})
target_include_directories(test_helpers PUBLIC tests)
target_compile_definitions(test_helpers PUBLIC NM_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_helpers PUBLIC core PkgConfig::CMOCKA)

file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/*_test.c)
foreach(path ${unit_tests})
  get_filename_component(name ${path} NAME_WE)
  add_executable(${name} ${path})
  target_link_libraries(${name} PRIVATE test_helpers)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

file(GLOB harnesses CONFIGURE_DEPENDS tests/fuzz/*_fuzz.c)
foreach(path ${harnesses})
  get_filename_component(name ${path} NAME_WE)
  add_executable(${name} ${path})
  target_link_libraries(${name} PRIVATE test_helpers)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  string(REGEX REPLACE "_fuzz$" "" parser ${name})
  file(GLOB seeds LIST_DIRECTORIES true tests/fuzz/seeds/${parser})
  set(corpus ${PROJECT_BINARY_DIR}/corpus/${parser})
  file(MAKE_DIRECTORY ${corpus})
  add_test(NAME ${name} COMMAND ${name} -seed=1 -runs=5000 -max_total_time=3 ${corpus} ${seeds})
endforeach()
