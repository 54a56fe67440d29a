# Vector math. SLEEF is opened at run time, so it is never linked, and building needs none of it.
option(STRIDEWISE_SLEEF "Use SLEEF for exp, tanh and the like, where it is installed" ON)

if(STRIDEWISE_SLEEF AND STRIDEWISE_X86_64)
  set_property(SOURCE src/kernels/sleef.c APPEND PROPERTY COMPILE_DEFINITIONS SWI_WITH_SLEEF)
  target_link_libraries(stridewise_shared PRIVATE ${CMAKE_DL_LIBS})
  target_link_libraries(stridewise_static PRIVATE ${CMAKE_DL_LIBS})
endif()
