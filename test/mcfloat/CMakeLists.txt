if(TARGET cgp_mcfloat)
  cgp_add_catch_program(mcfloat_tests
    SOURCES config.cpp drivers.cpp policy.cpp simulate.cpp LIBRARIES cgp_mcfloat)
endif()
