# A toolchain for scripts/cross.sh, which puts Zig's compiler and stub libraries in ANEKIT_SYSROOT.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER "$ENV{ANEKIT_SYSROOT}/bin/cc")
set(CMAKE_AR "$ENV{ANEKIT_SYSROOT}/bin/ar" CACHE FILEPATH "")
set(CMAKE_INCLUDE_PATH "$ENV{ANEKIT_SYSROOT}/include")
set(CMAKE_LIBRARY_PATH "$ENV{ANEKIT_SYSROOT}/lib")

# Zig's ar writes the index itself, and nothing is installed.
set(CMAKE_RANLIB true CACHE STRING "")
set(CMAKE_INSTALL_NAME_TOOL true CACHE STRING "")
