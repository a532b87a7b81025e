# What the kernel and node tests share. The program links the library.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cgp_rig STATIC ${sources})
target_include_directories(cgp_rig PUBLIC .. ${PROJECT_SOURCE_DIR}/adapters)
target_link_libraries(cgp_rig PUBLIC cgp_base)
target_compile_options(cgp_rig PRIVATE -O0)
