# Before project(). Enterprise Linux 8 has GCC 8 on the PATH, and later ones in folders of their own.
set(CGP_GCC_TOOLSETS /opt/rh CACHE PATH "Where to look for a GCC Toolset, if c++ is too old")
mark_as_advanced(CGP_GCC_TOOLSETS)
if(CMAKE_C_COMPILER OR CMAKE_CXX_COMPILER OR CMAKE_TOOLCHAIN_FILE
   OR NOT "$ENV{CC}$ENV{CXX}$ENV{CMAKE_TOOLCHAIN_FILE}" STREQUAL "")
  return()
endif()

file(GLOB toolsets "${CGP_GCC_TOOLSETS}/gcc-toolset-1[1-9]/root/usr/bin/g++")
if(toolsets)
  execute_process(COMMAND c++ -dumpversion OUTPUT_VARIABLE usual_version ERROR_QUIET)
  if(NOT usual_version VERSION_GREATER_EQUAL 11)
    list(GET toolsets 0 compiler)
    cmake_path(REPLACE_FILENAME compiler gcc OUTPUT_VARIABLE c_compiler)
    set(CMAKE_CXX_COMPILER "${compiler}" CACHE FILEPATH "The C++ compiler")
    set(CMAKE_C_COMPILER "${c_compiler}" CACHE FILEPATH "The C compiler")
    message(STATUS "c++ is older than GCC 11, so the build uses ${compiler}")
  endif()
endif()
