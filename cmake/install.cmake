include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS anekit_shared EXPORT anekit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/anekit TYPE INCLUDE)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

# The archive that is installed is one object whose internal names are local, so that they cannot
# clash with a program's. The tests need those names, and link the ordinary archive.
set(sealed ${PROJECT_BINARY_DIR}/sealed)
if(APPLE)
  set(make_local ${CMAKE_COMMAND} -E true) # Apple's linker has done it
else()
  set(make_local ${CMAKE_OBJCOPY} --localize-hidden ${sealed}/anekit.o)
endif()
add_custom_command(
  OUTPUT ${sealed}/libanekit.a
  COMMAND ${CMAKE_COMMAND} -E make_directory ${sealed}
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${sealed}/anekit.o $<TARGET_OBJECTS:anekit_objects>
  COMMAND ${make_local}
  COMMAND ${CMAKE_AR} rcs ${sealed}/libanekit.a ${sealed}/anekit.o
  DEPENDS anekit
  COMMENT "Sealing the static library"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(anekit_sealed ALL DEPENDS ${sealed}/libanekit.a)
install(FILES ${sealed}/libanekit.a TYPE LIB)

# Paths in both packages are relative, so that they are right wherever they are installed.
file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH libdir_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH includedir_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/anekit.pc.in anekit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/anekit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/anekit)
write_basic_package_version_file(anekit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT anekit FILE anekit-targets.cmake NAMESPACE anekit:: DESTINATION ${package_folder})
install(FILES cmake/anekit-config.cmake ${PROJECT_BINARY_DIR}/anekit-config-version.cmake
        DESTINATION ${package_folder})

if(TARGET anekit_cli)
  install(TARGETS anekit_cli)
  set(data ${CMAKE_INSTALL_DATADIR})
  install(FILES packaging/completion/anekit DESTINATION ${data}/bash-completion/completions)
  install(FILES packaging/completion/_anekit DESTINATION ${data}/zsh/site-functions)
  install(FILES packaging/completion/anekit.fish DESTINATION ${data}/fish/vendor_completions.d)
  # The tool writes its own man page, so a cross build has none.
  if(NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT anekit.1 COMMAND anekit_cli manual > anekit.1 DEPENDS anekit_cli)
    add_custom_target(anekit_manual ALL DEPENDS anekit.1)
    install(FILES ${PROJECT_BINARY_DIR}/anekit.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  endif()
endif()
