if(TARGET cgp_slurm)
  cgp_add_catch_program(slurm_tests SOURCES unit.cpp LIBRARIES cgp_slurm)
  target_compile_definitions(slurm_tests PRIVATE
    CGP_SAMPLE_OPTIONS="${PROJECT_SOURCE_DIR}/examples/slurm/cgplugin.json")
endif()
