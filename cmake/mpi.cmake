# Training on several machines. The tool loads this module only when mpirun has started it.
option(ANEKIT_MPI "Build the MPI module for `anekit train`, if MPI is installed" ON)

set(mpi_module ${PROJECT_BINARY_DIR}/anekit-mpi.so)
if(ANEKIT_MPI AND TARGET anekit_cli AND NOT CMAKE_CROSSCOMPILING AND NOT SKBUILD)
  find_package(MPI QUIET COMPONENTS C)
endif()

if(MPI_C_FOUND)
  add_library(anekit_mpi MODULE cli/mpi/module.c)
  set_target_properties(anekit_mpi PROPERTIES PREFIX "" OUTPUT_NAME anekit-mpi SUFFIX .so
                                              INSTALL_RPATH_USE_LINK_PATH ON)
  target_include_directories(anekit_mpi PRIVATE include)
  target_link_libraries(anekit_mpi PRIVATE MPI::MPI_C)
  add_dependencies(anekit_cli anekit_mpi)
  install(TARGETS anekit_mpi DESTINATION lib/anekit)
else()
  file(REMOVE ${mpi_module})
endif()
