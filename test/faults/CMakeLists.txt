if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  cgp_add_catch_program(fault_tests
    SOURCES accounting.cpp context.cpp faults.cpp inject.cpp ledger.cpp probe.cpp units.cpp
            ../support/trace.cpp
    LIBRARIES cgp_rig cgplugin PkgConfig::LIBBPF)
  target_include_directories(fault_tests PRIVATE ${PROJECT_SOURCE_DIR})
  add_dependencies(fault_tests load)
endif()
