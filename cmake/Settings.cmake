# Options and compiler settings. They are scoped to this directory, so a parent project keeps its own.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" CGP_TOP_LEVEL)
include(GNUInstallDirs)

option(CGP_WERROR "Treat compiler warnings as errors" OFF)
option(CGP_WITH_SYSTEMD "Make delegated units over sd-bus, if libsystemd is found" ON)
option(CGP_BUILD_ADAPTERS "Build the command-line tools and scheduler adapters" ${CGP_TOP_LEVEL})
set(CGP_SLURM_SOURCE_DIR "" CACHE PATH "A Slurm source tree; builds cgroup_cgplugin.so")

if(CGP_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests" ON)
  if(BUILD_TESTING)
    enable_testing()
  endif()
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  # Test guests run the build tree from a share.
  set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_C_STANDARD 99)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CGP_WERROR)
  add_compile_options(-Werror)
endif()

# Lets a target that is installed in `destination` find the library under any prefix.
function(cgp_install_rpath target destination)
  cgp_library_rpath(rpath "${destination}")
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${rpath}")
endfunction()

function(cgp_library_rpath result destination)
  if(IS_ABSOLUTE "${destination}" OR IS_ABSOLUTE "${CMAKE_INSTALL_LIBDIR}")
    set(${result} "${CMAKE_INSTALL_FULL_LIBDIR}" PARENT_SCOPE)
  else()
    file(RELATIVE_PATH relative "/${destination}" "/${CMAKE_INSTALL_LIBDIR}")
    set(${result} "$ORIGIN/${relative}" PARENT_SCOPE)
  endif()
endfunction()

if(NOT DEFINED CMAKE_INSTALL_RPATH)
  cgp_library_rpath(CMAKE_INSTALL_RPATH "${CMAKE_INSTALL_BINDIR}")
endif()
