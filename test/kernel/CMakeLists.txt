file(GLOB sources CONFIGURE_DEPENDS *.cpp)
cgp_add_catch_program(kernel_tests SOURCES ${sources} LIBRARIES cgp_rig cgplugin)
target_precompile_headers(kernel_tests PRIVATE kernel.hpp)
add_dependencies(kernel_tests load)
