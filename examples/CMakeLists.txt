# Each server is built as NAME, NAME-clean (no faults) and NAME-asan. The flags keep every planted
# function in the stack, and are the same whatever the build type.
set(example_flags -O1 -g -fno-inline -fno-omit-frame-pointer -fno-optimize-sibling-calls)
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

function(add_example target server planted)
  add_executable(${target} ${server}.c service.c models.c)
  target_compile_definitions(${target} PRIVATE PLANTED=${planted})
  target_compile_options(${target} PRIVATE ${example_flags} ${ARGN})
  target_link_options(${target} PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE Threads::Threads)
  set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ${NM_SANITIZE})
endfunction()

# Some systems keep ASan's library in a package of its own; nearmiss builds without it.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=address)
set(CMAKE_REQUIRED_LINK_OPTIONS -fsanitize=address)
set(CMAKE_REQUIRED_QUIET ON)
check_c_source_compiles("int main(void) { return 0; }" NM_HAVE_ASAN)

foreach(server ftp smtp notes pop3 courier broker)
  add_example(${server} ${server} 1)
  add_example(${server}-clean ${server} 0)
  if(NM_HAVE_ASAN AND NOT NM_SANITIZE)
    add_example(${server}-asan ${server} 1 -fsanitize=address)
  endif()
endforeach()

# These have a main() of their own: relay's shapes are its point, and fetch is a client.
foreach(name relay fetch)
  add_executable(${name} ${name}.c)
  add_executable(${name}-clean ${name}.c)
  target_compile_definitions(${name} PRIVATE PLANTED=1)
  target_compile_definitions(${name}-clean PRIVATE PLANTED=0)
  set_target_properties(${name} ${name}-clean PROPERTIES EXCLUDE_FROM_ALL ${NM_SANITIZE}
                                                         COMPILE_OPTIONS "${example_flags}")
endforeach()

# As a distribution would ship it.
set(example_flags -O2)
add_example(vault vault 1 -s)
add_example(vault-clean vault 0 -s)
if(NM_HAVE_ASAN AND NOT NM_SANITIZE)
  add_example(vault-asan vault 1 -s -fsanitize=address)
endif()

# This one stands for a stock binary, whose faults only the heap guard sees.
set(example_flags -O2 -g)
add_example(shelf shelf 1)
add_example(shelf-clean shelf 0)
if(NM_HAVE_ASAN AND NOT NM_SANITIZE)
  add_example(shelf-asan shelf 1 -fsanitize=address)
endif()
