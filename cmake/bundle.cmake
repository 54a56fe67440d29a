# What `make wheel` adds, so that auditwheel can make the wheel self-contained.

# The program finds the libraries that auditwheel copies in only from inside the package.
install(TARGETS stridewise RUNTIME DESTINATION stridewise/bin)
install(PROGRAMS python/launcher.sh DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME stridewise)

# The notice that must travel with the copy of Jansson, from where Debian keeps it.
file(REAL_PATH /usr/share/doc/libjansson4/copyright notice)
if(NOT EXISTS ${notice})
  message(WARNING "The wheel will lack the licence of Jansson: add it before you publish")
endif()
install(FILES ${notice} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME libjansson4.txt OPTIONAL)
