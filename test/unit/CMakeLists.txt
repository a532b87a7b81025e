file(GLOB sources CONFIGURE_DEPENDS *.cpp)
cgp_add_catch_program(unit_tests SOURCES ${sources} LIBRARIES cgp_rig cgp_objects)
target_compile_definitions(unit_tests PRIVATE PROJECT_VERSION="${PROJECT_VERSION}"
  CGP_HEADER="${PROJECT_SOURCE_DIR}/libcgplugin/include/cgplugin/cgplugin.h")
