# Debian and RPM packages, one for each component: cpack -G DEB or -G RPM, in the build.
set(CPACK_PACKAGE_CONTACT "libcgplugin developers" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_VENDOR libcgplugin)
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGING_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
# Directories must not take their mode from the builder's umask.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

set(CPACK_RPM_COMPONENT_INSTALL ON)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_RELOCATABLE OFF)
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none")
# Directories that the system or Slurm owns.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
  /usr/sbin /usr/libexec /usr/share/man /usr/share/man/man1 /usr/share/man/man5
  /usr/share/man/man8 /usr/share/bash-completion /usr/share/bash-completion/completions
  /usr/lib/systemd /usr/lib/systemd/system /usr/${CMAKE_INSTALL_LIBDIR}
  /usr/${CMAKE_INSTALL_LIBDIR}/cmake /usr/${CMAKE_INSTALL_LIBDIR}/pkgconfig
  /usr/${CMAKE_INSTALL_LIBDIR}/slurm /usr/${CMAKE_INSTALL_LIBDIR}/security)

set(CPACK_COMPONENTS_ALL "")
macro(cgp_package component deb_name rpm_name summary)
  string(TOUPPER ${component} upper)
  list(APPEND CPACK_COMPONENTS_ALL ${component})
  set(CPACK_DEBIAN_${upper}_PACKAGE_NAME ${deb_name})
  set(CPACK_RPM_${upper}_PACKAGE_NAME ${rpm_name})
  set(CPACK_COMPONENT_${upper}_DESCRIPTION "${summary}")
  set(CPACK_RPM_${upper}_PACKAGE_SUMMARY "${summary}")
  if(NOT "${component}" STREQUAL "library")
    set(CPACK_DEBIAN_${upper}_PACKAGE_DEPENDS "libcgplugin1 (>= ${PROJECT_VERSION})")
    set(CPACK_RPM_${upper}_PACKAGE_REQUIRES "libcgplugin >= ${PROJECT_VERSION}")
  endif()
endmacro()

cgp_package(library libcgplugin1 libcgplugin "The shared library")
cgp_package(development libcgplugin-dev libcgplugin-devel "Headers, CMake and pkg-config files")
if(CGP_BUILD_ADAPTERS)
  cgp_package(tools cgplugin cgplugin "The command-line tools")
  cgp_package(pbs cgplugin-pbs cgplugin-pbs "The hook for OpenPBS and PBS Professional")
  cgp_package(pam libpam-cgplugin pam_cgplugin "The PAM module that puts ssh logins into jobs")
endif()

# slurmd refuses a plugin that was built for another version.
get_property(slurm GLOBAL PROPERTY CGP_SLURM_BUILT_FOR)
if(slurm MATCHES "^([0-9]+\\.[0-9]+)\\.([0-9]+)")
  math(EXPR next_patch "${CMAKE_MATCH_2} + 1")
  set(next ${CMAKE_MATCH_1}.${next_patch})
  cgp_package(slurm cgplugin-slurm cgplugin-slurm "The cgroup plugin for Slurm ${slurm}")
  string(APPEND CPACK_DEBIAN_SLURM_PACKAGE_DEPENDS ", slurmd (>= ${slurm}), slurmd (<< ${next})")
  string(APPEND CPACK_RPM_SLURM_PACKAGE_REQUIRES ", slurm-slurmd = ${slurm}")
  # A rebuild for a newer Slurm must count as an upgrade.
  set(CPACK_DEBIAN_PACKAGE_RELEASE 1+slurm${slurm})
  set(CPACK_RPM_PACKAGE_RELEASE 1.slurm${slurm})
endif()

include(CPack)
