cmake_minimum_required(VERSION 3.18)
file(STRINGS include/anekit/status.h version_line REGEX "define ANEKIT_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(anekit VERSION ${version} LANGUAGES C)

option(ANEKIT_CLI "Build the command-line tool" ON)
option(ANEKIT_EXAMPLES "Build the examples" ON)
option(ANEKIT_TESTS "Build the tests" OFF)
option(ANEKIT_WERROR "Treat warnings as errors" ON)
set(ANEKIT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction is off so that results do not depend on the compiler; kernels ask for FMA by name.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla -Wno-missing-field-initializers -ffp-contract=off)
# Unrolling is a hint, which Clang declines for some targets and under the sanitizers.
add_compile_options($<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
if(ANEKIT_WERROR)
  add_compile_options(-Werror)
endif()
add_compile_definitions(_GNU_SOURCE _DARWIN_C_SOURCE)
if(ANEKIT_SANITIZE)
  add_compile_options(-fsanitize=${ANEKIT_SANITIZE} -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=${ANEKIT_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_path(JANSSON_INCLUDE_DIR jansson.h REQUIRED)
find_library(JANSSON_LIBRARY jansson REQUIRED)
find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
include(cmake/instruction_sets.cmake)

add_library(anekit_objects OBJECT ${library_sources})
target_include_directories(anekit_objects PRIVATE include src)
target_include_directories(anekit_objects SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR} ${PCRE2_INCLUDE_DIR}
                                                         ${UTF8PROC_INCLUDE_DIR})

add_library(anekit STATIC $<TARGET_OBJECTS:anekit_objects>)
add_library(anekit_shared SHARED $<TARGET_OBJECTS:anekit_objects>)
foreach(library anekit anekit_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME anekit)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${JANSSON_LIBRARY} ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY}
                                           Threads::Threads ${CMAKE_DL_LIBS} m)
endforeach()
# Before 1.0 a minor release may add members to a struct of options, so it has its own soname.
set_target_properties(anekit_shared PROPERTIES EXPORT_NAME anekit VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
if(ANEKIT_CLI)
  add_library(cli_objects OBJECT ${cli_sources})
  target_include_directories(cli_objects PRIVATE include)
  target_include_directories(cli_objects SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})
  include(cmake/plan_page.cmake)
  add_executable(anekit_cli $<TARGET_OBJECTS:cli_objects>)
  set_target_properties(anekit_cli PROPERTIES OUTPUT_NAME anekit)
  target_link_libraries(anekit_cli PRIVATE anekit ${JANSSON_LIBRARY} m)
endif()

# Each examples/NAME.c is a program on the public API.
if(ANEKIT_EXAMPLES)
  file(GLOB example_sources CONFIGURE_DEPENDS examples/*.c)
  foreach(source ${example_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE anekit ${CMAKE_DL_LIBS} m)
  endforeach()
endif()

include(cmake/mpi.cmake)
include(cmake/fuzz.cmake)
add_subdirectory(bench EXCLUDE_FROM_ALL)
include(cmake/install.cmake)

if(ANEKIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
