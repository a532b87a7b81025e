# System packages only: nothing is vendored or downloaded.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} is GCC ${CMAKE_CXX_COMPILER_VERSION}; the build needs "
    "GCC 11 or later. On Enterprise Linux 8, cmake/install-missing installs one. "
    "Then configure in an empty folder, with that compiler in CXX if it is no GCC Toolset.")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET libbpf>=0.3)
if(CGP_WITH_SYSTEMD)
  pkg_check_modules(LIBSYSTEMD libsystemd)
endif()

set(Boost_USE_STATIC_LIBS OFF)
find_package(Boost CONFIG QUIET COMPONENTS filesystem)
# Enterprise Linux 8 and 9 ship no CMake package for Boost, and CMake has retired its own module.
if(NOT TARGET Boost::filesystem)
  find_path(CGP_BOOST_INCLUDE_DIR boost/filesystem.hpp)
  find_library(CGP_BOOST_FILESYSTEM_LIBRARY boost_filesystem)
  if(NOT CGP_BOOST_INCLUDE_DIR OR NOT CGP_BOOST_FILESYSTEM_LIBRARY)
    message(FATAL_ERROR "Boost.Filesystem is missing. Install libboost-filesystem-dev or "
      "boost-devel, or add its prefix to CMAKE_PREFIX_PATH.")
  endif()
  add_library(Boost::filesystem UNKNOWN IMPORTED)
  set_target_properties(Boost::filesystem PROPERTIES
    IMPORTED_LOCATION ${CGP_BOOST_FILESYSTEM_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${CGP_BOOST_INCLUDE_DIR})
  # Before 1.69, error codes are in a library of their own.
  file(STRINGS ${CGP_BOOST_INCLUDE_DIR}/boost/version.hpp boost_version REGEX "define BOOST_VERSION ")
  string(REGEX MATCH "[0-9]+" boost_version "${boost_version}")
  if(boost_version LESS 106900)
    find_library(CGP_BOOST_SYSTEM_LIBRARY boost_system REQUIRED)
    target_link_libraries(Boost::filesystem INTERFACE ${CGP_BOOST_SYSTEM_LIBRARY})
  endif()
endif()

# A namespace of our own keeps RapidJSON apart from a copy in the host daemon.
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/document.h REQUIRED)
add_library(cgp_rapidjson INTERFACE)
target_include_directories(cgp_rapidjson SYSTEM INTERFACE ${RAPIDJSON_INCLUDE_DIR})
target_compile_definitions(cgp_rapidjson INTERFACE
  RAPIDJSON_NAMESPACE=cgp_rapidjson RAPIDJSON_HAS_STDSTRING=1)
