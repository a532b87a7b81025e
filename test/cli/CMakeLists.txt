if(TARGET cgp_cli)
  cgp_add_catch_program(cli_tests SOURCES decisions.cpp LIBRARIES cgp_cli)
endif()
