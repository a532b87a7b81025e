cgp_add_catch_program(base_tests SOURCES files.cpp json.cpp subprocess.cpp LIBRARIES cgp_base)
