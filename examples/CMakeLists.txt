# Each NAME.c is the program build/examples/NAME. What it must print is in expected/NAME.txt.
file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE stridewise::stridewise)
  add_test(NAME examples/${name} COMMAND example_${name})
endforeach()
