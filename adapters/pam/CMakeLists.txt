find_path(PAM_INCLUDE_DIR security/pam_modules.h REQUIRED)
find_library(PAM_LIBRARY pam REQUIRED)

add_library(pam_cgplugin MODULE choice.cpp connection.cpp entry_points.cpp login.cpp options.cpp)
target_include_directories(pam_cgplugin SYSTEM PRIVATE ${PAM_INCLUDE_DIR})
target_link_libraries(pam_cgplugin PRIVATE cgp_adapter_common cgplugin ${PAM_LIBRARY}
  Threads::Threads)
# nodelete: the module's fork handlers cannot be removed again.
target_link_options(pam_cgplugin PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(pam_cgplugin PROPERTIES
  PREFIX "" LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

cgp_install_rpath(pam_cgplugin ${CMAKE_INSTALL_LIBDIR}/security)
install(TARGETS pam_cgplugin LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/security COMPONENT pam)
