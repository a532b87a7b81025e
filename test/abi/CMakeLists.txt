cgp_add_catch_program(abi_tests SOURCES struct_sizes.cpp LIBRARIES cgplugin)
