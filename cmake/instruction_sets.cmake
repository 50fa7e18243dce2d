# A source named *_avx2.c, *_avx512.c or *_neon.c is built only for its processor family, with that
# instruction set switched on for that file alone. The library picks among them at run time.
set(avx2_flags -mavx2 -mfma -mf16c)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)

if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  list(FILTER library_sources EXCLUDE REGEX "_avx(2|512)\\.c$")
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  list(FILTER library_sources EXCLUDE REGEX "_neon\\.c$")
endif()

foreach(source ${library_sources})
  if(source MATCHES "_(avx2|avx512)\\.c$")
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${${CMAKE_MATCH_1}_flags}")
  endif()
endforeach()
