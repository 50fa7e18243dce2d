# find_package(anekit) gives anekit::anekit, the shared library, and anekit::static where the
# libraries that it needs are installed too.
include("${CMAKE_CURRENT_LIST_DIR}/anekit-targets.cmake")

find_library(ANEKIT_JANSSON_LIBRARY jansson)
find_library(ANEKIT_PCRE2_LIBRARY pcre2-8)
find_library(ANEKIT_UTF8PROC_LIBRARY utf8proc)
find_package(Threads QUIET)
if(ANEKIT_JANSSON_LIBRARY AND ANEKIT_PCRE2_LIBRARY AND ANEKIT_UTF8PROC_LIBRARY AND Threads_FOUND
   AND NOT TARGET anekit::static)
  get_filename_component(anekit_folder "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
  get_target_property(anekit_headers anekit::anekit INTERFACE_INCLUDE_DIRECTORIES)
  add_library(anekit::static STATIC IMPORTED)
  set_target_properties(anekit::static PROPERTIES IMPORTED_LOCATION "${anekit_folder}/libanekit.a"
                                                  INTERFACE_INCLUDE_DIRECTORIES "${anekit_headers}")
  target_link_libraries(
    anekit::static INTERFACE ${ANEKIT_JANSSON_LIBRARY} ${ANEKIT_PCRE2_LIBRARY}
                             ${ANEKIT_UTF8PROC_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)
  unset(anekit_folder)
  unset(anekit_headers)
endif()
