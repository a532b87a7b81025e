# The target cgp_slurm_headers: Slurm's source tree, and the two headers that its configure makes.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/slurm-config)
execute_process(
  COMMAND ${CMAKE_CURRENT_LIST_DIR}/configure-headers ${CGP_SLURM_SOURCE_DIR} ${generated}
  RESULT_VARIABLE failed OUTPUT_VARIABLE version ERROR_VARIABLE complaint
  OUTPUT_STRIP_TRAILING_WHITESPACE)
if(failed)
  message(FATAL_ERROR "CGP_SLURM_SOURCE_DIR=${CGP_SLURM_SOURCE_DIR}: ${complaint}"
    "adapters/slurm/get-source gets Debian's or Ubuntu's.")
elseif(complaint)
  message(WARNING "${complaint}")
endif()
# Left in an old build's cache, it would be passed over, and slurmd would refuse the plugin.
if(CGP_SLURM_VERSION AND NOT CGP_SLURM_VERSION STREQUAL version)
  message(FATAL_ERROR "CGP_SLURM_VERSION is no option any more, since Slurm's structs differ "
    "between micro releases. Name the source of Slurm ${CGP_SLURM_VERSION} in "
    "CGP_SLURM_SOURCE_DIR, and run cmake with -UCGP_SLURM_VERSION.")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${CGP_SLURM_SOURCE_DIR}/META ${CMAKE_CURRENT_LIST_DIR}/configure-headers)
set_property(GLOBAL PROPERTY CGP_SLURM_BUILT_FOR ${version})
message(STATUS "Building the Slurm plugin for Slurm ${version}")

add_library(cgp_slurm_headers INTERFACE)
target_include_directories(cgp_slurm_headers SYSTEM INTERFACE ${generated} ${CGP_SLURM_SOURCE_DIR})
target_compile_definitions(cgp_slurm_headers INTERFACE NDEBUG)
