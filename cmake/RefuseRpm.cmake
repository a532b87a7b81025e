# cpack reads this. Left alone, it would make one RPM of everything, without our dependencies.
if(CPACK_GENERATOR STREQUAL "RPM")
  message(FATAL_ERROR "RPMs are made with rpmbuild -ta from a release tarball: see cmake/README.md.")
endif()
