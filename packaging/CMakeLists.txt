# The program carries its shim and its descriptions inside it, so it runs from wherever it is put.
if(NM_SANITIZE)
  add_executable(reference EXCLUDE_FROM_ALL reference.c) # for the linter's list of commands
  target_link_libraries(reference PRIVATE core)
  return()
endif()
include(GNUInstallDirs)

add_executable(reference reference.c)
target_link_libraries(reference PRIVATE core)
set(manual ${CMAKE_CURRENT_BINARY_DIR}/nearmiss.1)
set(completion ${CMAKE_CURRENT_BINARY_DIR}/nearmiss.bash)
add_custom_command(OUTPUT ${manual}.gz DEPENDS reference nearmiss.1.in
                   COMMAND reference man ${CMAKE_CURRENT_SOURCE_DIR}/nearmiss.1.in ${manual}
                   COMMAND gzip -9nkf ${manual})
add_custom_command(OUTPUT ${completion} DEPENDS reference completion.bash
                   COMMAND reference bash ${CMAKE_CURRENT_SOURCE_DIR}/completion.bash ${completion})
add_custom_target(reference_files ALL DEPENDS ${manual}.gz ${completion})

set(data ${CMAKE_INSTALL_DATADIR}/nearmiss)
install(TARGETS nearmiss DESTINATION ${CMAKE_INSTALL_BINDIR})
install(PROGRAMS nearmiss-slurm.sh DESTINATION ${CMAKE_INSTALL_BINDIR} RENAME nearmiss-slurm)
install(FILES ${manual}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME nearmiss)
install(DIRECTORY ../protocols ../examples DESTINATION ${data} USE_SOURCE_PERMISSIONS
        PATTERN CMakeLists.txt EXCLUDE PATTERN demo.sh EXCLUDE PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ../README.md ../CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(FILES ../LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
# Something to try it on. They keep their symbols, so that findings name the planted functions.
install(PROGRAMS $<TARGET_FILE:ftp> $<TARGET_FILE:smtp> $<TARGET_FILE:notes>
        DESTINATION lib/nearmiss/examples)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The nearmiss developers <nearmiss@example.org>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "fuzzer for stateful network servers")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "\
nearmiss takes an unmodified server, walks it deep into a session, and sends
it messages that are wrong in exactly one way. It hands back small reproducers
and a measure of what was tested.")
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gdb, python3, valgrind")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_STRIP_FILES ON)
include(CPack)
