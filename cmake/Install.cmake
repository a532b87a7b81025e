# What lets other builds find an installed library. All of it survives a move to another prefix.
include(CMakePackageConfigHelpers)

# The library's dependencies are private, so the exported target is the whole configuration.
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cgplugin)
install(EXPORT cgplugin NAMESPACE cgplugin:: FILE cgpluginConfig.cmake
  DESTINATION ${config_dir} COMPONENT development)
write_basic_package_version_file(cgpluginConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cgpluginConfigVersion.cmake
  DESTINATION ${config_dir} COMPONENT development)

if(IS_ABSOLUTE "${CMAKE_INSTALL_LIBDIR}")
  set(pc_prefix ${CMAKE_INSTALL_PREFIX})
else()
  file(RELATIVE_PATH up "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" "/")
  string(REGEX REPLACE "/$" "" pc_prefix "\${pcfiledir}/${up}")
endif()
set(prefix_variable "\${prefix}")
cmake_path(APPEND prefix_variable ${CMAKE_INSTALL_LIBDIR} OUTPUT_VARIABLE pc_libdir)
cmake_path(APPEND prefix_variable ${CMAKE_INSTALL_INCLUDEDIR} OUTPUT_VARIABLE pc_includedir)
configure_file(${CMAKE_CURRENT_LIST_DIR}/cgplugin.pc.in cgplugin.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cgplugin.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
