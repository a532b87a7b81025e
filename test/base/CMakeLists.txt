cgp_add_catch_program(base_tests SOURCES descriptors.cpp files.cpp json.cpp subprocess.cpp
  LIBRARIES cgp_base)
