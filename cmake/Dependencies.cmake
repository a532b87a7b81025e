# System packages only: nothing is vendored or downloaded.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
set(Boost_USE_STATIC_LIBS OFF)
find_package(Boost CONFIG REQUIRED COMPONENTS filesystem)
pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET libbpf)
if(CGP_WITH_SYSTEMD)
  pkg_check_modules(LIBSYSTEMD libsystemd)
endif()

# A namespace of our own keeps RapidJSON apart from a copy in the host daemon.
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/document.h REQUIRED)
add_library(cgp_rapidjson INTERFACE)
target_include_directories(cgp_rapidjson SYSTEM INTERFACE ${RAPIDJSON_INCLUDE_DIR})
target_compile_definitions(cgp_rapidjson INTERFACE
  RAPIDJSON_NAMESPACE=cgp_rapidjson RAPIDJSON_HAS_STDSTRING=1)
