# pip's build reads this right after project(), as pyproject.toml asks. It makes a package that
# brings its libraries with it.

set(python_folder anekit/native)

# Homebrew's archives can go into a shared library. Debian's cannot, so on Linux the package holds
# the shared libraries, and ours looks for them beside itself.
if(APPLE)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a .dylib)
  list(APPEND CMAKE_PREFIX_PATH /opt/homebrew /usr/local)
else()
  set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
endif()

# Sets the variables that the project's own search would set, or says what to install.
function(find_for_python prefix header library)
  find_path(${prefix}_INCLUDE_DIR ${header})
  find_library(${prefix}_LIBRARY ${library})
  if(NOT ${prefix}_INCLUDE_DIR OR NOT ${prefix}_LIBRARY)
    message(
      FATAL_ERROR
        "lib${library} or its header ${header} is missing. Install what anekit is built with:\n"
        "  Debian, Ubuntu:  apt install libjansson-dev libpcre2-dev libutf8proc-dev\n"
        "  Fedora:          dnf install jansson-devel pcre2-devel utf8proc-devel\n"
        "  macOS:           brew install jansson pcre2 utf8proc\n"
        "and then run pip again.")
  endif()
endfunction()

find_for_python(JANSSON jansson.h jansson)
find_for_python(PCRE2 pcre2.h pcre2-8)
find_for_python(UTF8PROC utf8proc.h utf8proc)

# A wheel holds no links, so the file takes the name that the loader asks for.
function(bundle_for_python library)
  file(REAL_PATH ${library} path)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${path} OUTPUT_VARIABLE headers
                  COMMAND_ERROR_IS_FATAL ANY)
  if(headers MATCHES "SONAME +([^\n]+)")
    install(PROGRAMS ${path} DESTINATION ${python_folder} RENAME ${CMAKE_MATCH_1} COMPONENT python)
  endif()
endfunction()

function(install_for_python)
  install(PROGRAMS $<TARGET_FILE:anekit_shared> DESTINATION ${python_folder}
          RENAME libanekit${CMAKE_SHARED_LIBRARY_SUFFIX} COMPONENT python)
  install(PROGRAMS $<TARGET_FILE:anekit_cli> DESTINATION ${python_folder} COMPONENT python)
  if(NOT APPLE)
    set_target_properties(anekit_shared anekit_cli PROPERTIES INSTALL_RPATH $ORIGIN)
    foreach(library ${JANSSON_LIBRARY} ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY})
      bundle_for_python(${library})
    endforeach()
  endif()
  # Their licences ask for their notices to go with them.
  foreach(package libjansson-dev libpcre2-dev libutf8proc-dev)
    install(FILES /usr/share/doc/${package}/copyright DESTINATION ${python_folder}/licenses
            RENAME ${package}.txt COMPONENT python OPTIONAL)
  endforeach()
endfunction()

# The targets do not exist yet.
cmake_language(DEFER CALL install_for_python)
