# What `make wheel` adds, so that auditwheel can make the wheel self-contained.
#
# auditwheel copies in the libraries that a file links, but OpenBLAS and SLEEF are opened by name at
# run time. So each gets an empty library that links it, and that one is opened in its place: dlsym
# also searches a library's dependencies. They go where auditwheel points every run path.
function(bundle_opened_library name soname user macro)
  find_library(${macro}_PATH ${soname} REQUIRED)
  file(CONFIGURE OUTPUT ${name}.c CONTENT "extern int nothing;\n")
  add_library(stridewise-${name} MODULE ${PROJECT_BINARY_DIR}/${name}.c)
  target_link_libraries(stridewise-${name} PRIVATE -Wl,--no-as-needed ${${macro}_PATH})
  install(TARGETS stridewise-${name} LIBRARY DESTINATION stridewise.libs)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/kernels/${user} APPEND
               PROPERTY COMPILE_DEFINITIONS ${macro}="libstridewise-${name}.so")
endfunction()

if(STRIDEWISE_BLAS)
  bundle_opened_library(openblas libopenblas.so.0 blas.c SWI_BLAS_LIBRARY)
endif()
if(STRIDEWISE_SLEEF AND STRIDEWISE_X86_64)
  bundle_opened_library(sleef libsleef.so.3 sleef.c SWI_SLEEF_LIBRARY)
endif()

# The program finds those only from inside the package.
install(TARGETS stridewise RUNTIME DESTINATION stridewise/bin)
install(PROGRAMS python/launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME stridewise)

# The notices that must travel with the copies, from where Debian keeps them.
foreach(package libopenblas0 libsleef3 libjansson4 libgfortran5)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  if(NOT EXISTS ${notice})
    message(WARNING "The wheel will lack the licence of ${package}: add it before you publish")
  endif()
  install(FILES ${notice} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME ${package}.txt OPTIONAL)
endforeach()
