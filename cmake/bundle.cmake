# What `make wheel` adds, so that auditwheel can make the wheel self-contained.
#
# auditwheel copies in the libraries that a file links, but SLEEF is opened by name at run time. So
# an empty library links it, and is opened in its place: dlsym also searches a library's
# dependencies. That library goes where auditwheel points every run path.
if(STRIDEWISE_SLEEF AND STRIDEWISE_X86_64)
  find_library(STRIDEWISE_SLEEF_PATH libsleef.so.3 REQUIRED)
  file(CONFIGURE OUTPUT sleef.c CONTENT "extern int nothing;\n")
  add_library(stridewise-sleef MODULE ${PROJECT_BINARY_DIR}/sleef.c)
  target_link_libraries(stridewise-sleef PRIVATE -Wl,--no-as-needed ${STRIDEWISE_SLEEF_PATH})
  install(TARGETS stridewise-sleef LIBRARY DESTINATION stridewise.libs)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/kernels/sleef.c APPEND
               PROPERTY COMPILE_DEFINITIONS SWI_SLEEF_LIBRARY="libstridewise-sleef.so")
endif()

# The program finds it only from inside the package.
install(TARGETS stridewise RUNTIME DESTINATION stridewise/bin)
install(PROGRAMS python/launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME stridewise)

# The notices that must travel with the copies, from where Debian keeps them.
foreach(package libsleef3 libjansson4)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  if(NOT EXISTS ${notice})
    message(WARNING "The wheel will lack the licence of ${package}: add it before you publish")
  endif()
  install(FILES ${notice} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME ${package}.txt OPTIONAL)
endforeach()
