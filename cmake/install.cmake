include(GNUInstallDirs)

install(TARGETS anekit anekit_shared)
if(TARGET anekit_cli)
  install(TARGETS anekit_cli)
endif()
install(DIRECTORY include/anekit TYPE INCLUDE)

# The prefix is relative, so that the file is right wherever it is installed.
file(RELATIVE_PATH prefix_from_pkgconfig /prefix/${CMAKE_INSTALL_LIBDIR}/pkgconfig /prefix)
configure_file(cmake/anekit.pc.in anekit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/anekit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
