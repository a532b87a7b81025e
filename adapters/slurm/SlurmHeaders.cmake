# The target cgp_slurm_headers: Slurm's source tree, and the two headers that its configure makes.
set(CGP_SLURM_VERSION "" CACHE STRING
  "The installed Slurm's version, if that is another micro release than the source tree's")

if(NOT EXISTS ${CGP_SLURM_SOURCE_DIR}/META OR NOT EXISTS ${CGP_SLURM_SOURCE_DIR}/src/slurmd)
  message(FATAL_ERROR "CGP_SLURM_SOURCE_DIR=${CGP_SLURM_SOURCE_DIR} is no Slurm source tree. "
    "Unpack Slurm's tarball there, or run adapters/slurm/get-source.")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CGP_SLURM_SOURCE_DIR}/META)
file(STRINGS ${CGP_SLURM_SOURCE_DIR}/META version REGEX "^[ \t]*Version:")
string(REGEX MATCH "([0-9]+\\.[0-9]+)\\.[0-9]+" version "${version}")
set(release "${CMAKE_MATCH_1}")
if(release VERSION_LESS 22.05)
  message(FATAL_ERROR "${CGP_SLURM_SOURCE_DIR} holds Slurm ${version}; the plugin needs 22.05 or later.")
elseif(release VERSION_GREATER 26.05)
  message(WARNING "Slurm ${version} is later than 26.05, the last that the plugin was written for.")
endif()
if(CGP_SLURM_VERSION)
  if(NOT CGP_SLURM_VERSION MATCHES "^${release}\\.[0-9]+$")
    message(FATAL_ERROR "CGP_SLURM_VERSION=${CGP_SLURM_VERSION} is no micro release of ${release}, "
      "which the source tree holds. Slurm's structs differ between releases.")
  endif()
  set(version ${CGP_SLURM_VERSION})
endif()
set_property(GLOBAL PROPERTY CGP_SLURM_BUILT_FOR ${version})
message(STATUS "Building the Slurm plugin for Slurm ${version}")
string(REGEX REPLACE "([0-9]+)\\.0?([0-9]+)\\.([0-9]+)" "(\\1 << 16) + (\\2 << 8) + \\3" sum ${version})
math(EXPR number "${sum}" OUTPUT_FORMAT HEXADECIMAL)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/slurm-config)
file(READ ${CGP_SLURM_SOURCE_DIR}/slurm/slurm_version.h.in header)
string(REPLACE "#undef SLURM_VERSION_NUMBER" "#define SLURM_VERSION_NUMBER ${number}" header "${header}")
file(GENERATE OUTPUT ${generated}/slurm/slurm_version.h CONTENT "${header}")
file(GENERATE OUTPUT ${generated}/config.h CONTENT
  "#define USE_ALIAS 1\n#define WITH_CGROUP 1\n#define HAVE_STRLCPY 1\n")

add_library(cgp_slurm_headers INTERFACE)
target_include_directories(cgp_slurm_headers SYSTEM INTERFACE ${generated} ${CGP_SLURM_SOURCE_DIR})
target_compile_definitions(cgp_slurm_headers INTERFACE NDEBUG)
