if(NOT CGP_BUILD_ADAPTERS)
  return()
endif()

# Parsers of programs and modules, which no library holds.
set(parsers
  adapters/gridengine/qmaster.cpp adapters/gridengine/settings.cpp adapters/gridengine/spool.cpp
  adapters/pam/connection.cpp adapters/pam/options.cpp
  adapters/pbs/events/message.cpp adapters/pbs/events/record.cpp adapters/pbs/events/state.cpp
  adapters/pbs/events/vnodes_file.cpp adapters/pbs/tool/backup.cpp adapters/pbs/tool/qmgr.cpp
  libcgplugin/src/gpu_program/amd_meter.cpp libcgplugin/src/gpu_program/attribution.cpp
  libcgplugin/src/gpu_program/reading.cpp)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/)

add_executable(fuzz
  main.cpp core.cpp files.cpp gpus.cpp adapters.cpp gridengine.cpp records.cpp ${parsers})
target_link_libraries(fuzz PRIVATE cgp_archive cgp_cli cgp_mcfloat cgp_pbs_rules cgp_slurm)
target_compile_options(fuzz PRIVATE -O0)
if(CGP_FUZZ)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_sources(fuzz PRIVATE seed_main.cpp)
endif()
