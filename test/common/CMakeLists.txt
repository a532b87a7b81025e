if(TARGET cgp_adapter_common)
  cgp_add_catch_program(common_tests SOURCES files.cpp json.cpp LIBRARIES cgp_adapter_common)
endif()
