file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(cgp_objects PRIVATE ${sources})
