if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  cgp_add_catch_program(fault_tests SOURCES faults.cpp inject.cpp ../support/trace.cpp
                        LIBRARIES cgplugin cgp_base)
  target_include_directories(fault_tests PRIVATE ${PROJECT_SOURCE_DIR}/adapters)
  add_dependencies(fault_tests load)
endif()
