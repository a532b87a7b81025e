if(TARGET pam_cgplugin)
  cgp_add_catch_program(pam_tests SOURCES reading.cpp ${PROJECT_SOURCE_DIR}/adapters/pam/options.cpp
    ${PROJECT_SOURCE_DIR}/adapters/pam/connection.cpp LIBRARIES cgp_adapter_common cgplugin)
endif()
