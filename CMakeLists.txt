cmake_minimum_required(VERSION 3.20)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  include(cmake/Compiler.cmake)
endif()
project(cgplugin VERSION 1.1.0 LANGUAGES C CXX
        DESCRIPTION "Confines and accounts batch jobs with Linux cgroups")

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(libcgplugin)
add_subdirectory(bpf)
add_subdirectory(adapters)
include(cmake/Install.cmake)

if(CGP_TOP_LEVEL)
  if(BUILD_TESTING)
    add_subdirectory(examples/embedding)
    add_subdirectory(test)
  endif()
  include(cmake/Packages.cmake)
endif()
