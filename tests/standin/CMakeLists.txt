# The stand-in for Apple's libraries, in build/standin. A test that includes standin/standin.h links
# standin_core, which holds the state that the libraries share.
add_custom_target(standin)

function(add_standin_library name)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "" "SOURCES;USES")
  set(target standin_${name})
  add_library(${target} SHARED ${library_SOURCES})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so
                                             C_VISIBILITY_PRESET default
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
  target_include_directories(${target} PUBLIC ..)
  target_link_libraries(${target} PRIVATE ${library_USES} Threads::Threads)
  if(NOT APPLE)
    # Classes outlive dlclose, and the private copy of anekit stays private.
    target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
  endif()
  add_dependencies(standin ${target})
endfunction()

file(GLOB core_sources CONFIGURE_DEPENDS core/*.c)
file(GLOB framework_sources CONFIGURE_DEPENDS framework/*.c)
set(foundation standin_core standin_objc standin_Foundation)

add_standin_library(core SOURCES ${core_sources})
add_standin_library(objc SOURCES objc.c USES standin_core)
add_standin_library(CoreFoundation SOURCES core_foundation.c USES standin_core)
add_standin_library(Foundation SOURCES foundation.c collections.c USES standin_core standin_objc)
add_standin_library(IOSurface SOURCES io_surface.c USES ${foundation})
add_standin_library(IOReport SOURCES io_report.c USES ${foundation})
add_standin_library(AppleNeuralEngine SOURCES ${framework_sources}
                    USES ${foundation} standin_IOSurface anekit)
target_include_directories(standin_AppleNeuralEngine PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(standin_AppleNeuralEngine PROPERTIES C_VISIBILITY_PRESET hidden)
add_standin_library(ANECompiler SOURCES compiler.c framework/daemon.c USES ${foundation} anekit)
target_include_directories(standin_ANECompiler PRIVATE ${PROJECT_SOURCE_DIR}/src)
