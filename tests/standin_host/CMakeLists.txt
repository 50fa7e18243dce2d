# The library and the tool again, with host.c here in place of the engine's own, so that the ane
# engine runs through the stand-in. None of this is installed.
add_library(standin_host OBJECT host.c)
target_include_directories(standin_host PRIVATE .. ${PROJECT_SOURCE_DIR}/include
                                                ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(standin_host PRIVATE STANDIN_FOLDER="${PROJECT_BINARY_DIR}/standin")

set(objects "$<FILTER:$<TARGET_OBJECTS:anekit_objects>,EXCLUDE,engines/ane/host>"
            $<TARGET_OBJECTS:standin_host>)
add_library(anekit_standin STATIC ${objects})
add_library(anekit_standin_shared SHARED ${objects})
get_target_property(dependencies anekit_shared LINK_LIBRARIES)
foreach(library anekit_standin anekit_standin_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME anekit-standin LINKER_LANGUAGE C
                                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_include_directories(${library} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${library} PRIVATE ${dependencies})
  add_dependencies(${library} standin)
endforeach()

if(TARGET anekit_cli)
  add_executable(anekit_standin_cli $<TARGET_OBJECTS:cli_objects>)
  set_target_properties(anekit_standin_cli PROPERTIES OUTPUT_NAME anekit-standin
                                                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(anekit_standin_cli PRIVATE anekit_standin ${JANSSON_LIBRARY} m)
endif()
