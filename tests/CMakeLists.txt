find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

add_subdirectory(standin)
add_subdirectory(standin_host)

# Each unit/test_*.c is one cmocka program, linked with the helpers in support/. Those named
# test_ane_*.c get the library whose ane engine runs through the stand-in.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/include
                                               ${PROJECT_SOURCE_DIR}/src)
target_include_directories(test_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR} ${JANSSON_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC ${CMOCKA_LIBRARY} Threads::Threads m)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  # Optimising a test takes longer than running it, unless it loops over a kernel's data.
  if(NOT name MATCHES "^test_kernel_")
    target_compile_options(${name} PRIVATE -O0)
  endif()
  if(name MATCHES "^test_ane_")
    target_link_libraries(${name} PRIVATE test_support anekit_standin standin_core)
  else()
    target_link_libraries(${name} PRIVATE test_support anekit)
  endif()
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 600)
  # They stage thousands of small programs, which on a disk takes ten times as long.
  if(name MATCHES "^test_ane_" AND IS_DIRECTORY /dev/shm)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT TMPDIR=/dev/shm)
  endif()
endforeach()

target_link_libraries(test_ane_standin PRIVATE standin_objc standin_Foundation standin_IOSurface)

# The conformance suite again on the ane engine, under each of the stand-in's layouts.
add_executable(test_ane_conformance unit/test_conformance.c)
target_compile_definitions(test_ane_conformance PRIVATE STANDIN_ENGINE="ane-standin")
target_compile_options(test_ane_conformance PRIVATE -O0)
target_link_libraries(test_ane_conformance PRIVATE test_support anekit_standin)
foreach(widen 0 1 2)
  set(name test_ane_conformance_${widen})
  add_test(NAME ${name} COMMAND test_ane_conformance)
  set(settings ANEKIT_STANDIN_WIDEN=${widen} ANEKIT_STANDIN_SHUFFLE=${widen})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 600 ENVIRONMENT "${settings}")
endforeach()

# The generator of the cost model's built-in values.
add_executable(fit_costs ${PROJECT_SOURCE_DIR}/tools/fit_costs.c)
target_link_libraries(fit_costs PRIVATE anekit)
set_target_properties(fit_costs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Tests hold docs/cost-model.md to what the first prints, and the second to PyTorch.
set_target_properties(bench_predict bench_train PROPERTIES EXCLUDE_FROM_ALL OFF)

# The generator of docs/ops.md doubles as the test that the page is current.
add_executable(op_docs ${PROJECT_SOURCE_DIR}/tools/op_docs.c)
target_include_directories(op_docs PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(op_docs PRIVATE anekit)
set_target_properties(op_docs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_test(NAME op_docs COMMAND op_docs --check ${PROJECT_SOURCE_DIR}/docs/ops.md)
set_tests_properties(op_docs PROPERTIES LABELS unit)
