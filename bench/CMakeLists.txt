# Each bench/NAME.c is a program, NAME_bench.
file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(path ${programs})
  get_filename_component(name ${path} NAME_WE)
  add_executable(${name}_bench ${path})
  target_link_libraries(${name}_bench PRIVATE core)
endforeach()
