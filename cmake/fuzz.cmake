# Each tests/fuzz/fuzz_*.c is a program. It replays files, or with ANEKIT_FUZZ it fuzzes.
option(ANEKIT_FUZZ "Link the fuzz targets with libFuzzer, as scripts/fuzz.sh does" OFF)
if(NOT ANEKIT_FUZZ AND NOT ANEKIT_TESTS)
  return()
endif()

file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*.c)
list(REMOVE_ITEM fuzz_sources ${fuzz_targets})

if(ANEKIT_FUZZ)
  list(FILTER fuzz_sources EXCLUDE REGEX "/replay\\.c$")
  target_compile_options(anekit_objects PRIVATE -O1 -gline-tables-only)
  # Counting the branches of a tuned kernel slows it, and tells nothing of a parser; nor does
  # tracing the comparisons of a search in a table.
  set(guiding_sources ${library_sources})
  list(FILTER guiding_sources EXCLUDE REGEX "/src/kernels/(fp32|ane|simd)/")
  set_property(SOURCE ${guiding_sources} APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  set_property(SOURCE src/hwx/fields.c src/hwx/inspect.c src/hwx/task.c APPEND
               PROPERTY COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
  # An endless loop in a model is stopped by this limit, and would pass for a hang until then.
  set_property(SOURCE src/kernels/reference/interpreter.c APPEND
               PROPERTY COMPILE_DEFINITIONS AK_MAX_ITERATIONS=50)
endif()

add_library(fuzz_harness STATIC ${fuzz_sources} tests/support/hwx_exercise.c)
target_include_directories(fuzz_harness PUBLIC src tests)
target_include_directories(fuzz_harness SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(fuzz_harness PUBLIC anekit)
if(ANEKIT_FUZZ)
  target_compile_definitions(fuzz_harness PUBLIC WITH_LIBFUZZER)
  target_link_options(fuzz_harness PUBLIC -fsanitize=fuzzer)
endif()

foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_harness)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
endforeach()
