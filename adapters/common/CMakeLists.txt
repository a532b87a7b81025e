# What several adapters share. It is built on the C header and the library's base alone, like them.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.hpp)
add_library(cgp_adapter_common STATIC ${sources})
set_target_properties(cgp_adapter_common PROPERTIES LINKER_LANGUAGE CXX)
target_include_directories(cgp_adapter_common PUBLIC ..)
target_link_libraries(cgp_adapter_common PUBLIC cgp_base)
