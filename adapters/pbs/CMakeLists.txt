if(NOT TARGET CLI11::CLI11)
  find_package(CLI11 REQUIRED)
endif()

file(GLOB sources CONFIGURE_DEPENDS rules/*.cpp)
add_library(cgp_pbs_rules STATIC ${sources})
target_include_directories(cgp_pbs_rules PUBLIC .)
target_link_libraries(cgp_pbs_rules PUBLIC cgp_adapter_common cgplugin)

# Every event loads it anew, so it links nothing that it does not call.
file(GLOB sources CONFIGURE_DEPENDS events/*.cpp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/events/exports.map)
add_library(cgplugin_pbs_hook SHARED ${sources})
target_link_libraries(cgplugin_pbs_hook PRIVATE cgp_pbs_rules)
target_link_options(cgplugin_pbs_hook PRIVATE
  LINKER:--version-script=${exports} LINKER:--no-undefined LINKER:--as-needed)
set_target_properties(cgplugin_pbs_hook PROPERTIES
  OUTPUT_NAME cgplugin-pbs VERSION ${PROJECT_VERSION} SOVERSION 1 LINK_DEPENDS ${exports})
cgp_install_rpath(cgplugin_pbs_hook ${CMAKE_INSTALL_LIBDIR})

file(READ pbs_cgroups.py hook_script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pbs_cgroups.py)
configure_file(tool/hook_script.hpp.in hook_script.hpp @ONLY)

file(GLOB sources CONFIGURE_DEPENDS tool/*.cpp)
add_executable(cgplugin_pbs ${sources})
target_include_directories(cgplugin_pbs PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(cgplugin_pbs PRIVATE cgp_pbs_rules CLI11::CLI11 ${CMAKE_DL_LIBS})
set_target_properties(cgplugin_pbs PROPERTIES OUTPUT_NAME cgplugin-pbs)
add_dependencies(cgplugin_pbs cgplugin_pbs_hook)

install(TARGETS cgplugin_pbs COMPONENT pbs)
install(TARGETS cgplugin_pbs_hook LIBRARY COMPONENT pbs NAMELINK_SKIP)
install(FILES pbs_cgroups.py DESTINATION ${CMAKE_INSTALL_DATADIR}/cgplugin/pbs COMPONENT pbs)
install(FILES cgplugin-pbs.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8 COMPONENT pbs)
