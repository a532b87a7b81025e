find_package(Catch2 REQUIRED)

add_library(cgp_catch STATIC support/main.cpp)
target_include_directories(cgp_catch PUBLIC support)
target_link_libraries(cgp_catch PUBLIC Catch2::Catch2)
target_compile_options(cgp_catch PRIVATE -O0 -g0)

# A Catch2 program in bin/. Tests compile several times faster unoptimised, and run no slower.
#   cgp_add_catch_program(NAME SOURCES file... [LIBRARIES target...])
function(cgp_add_catch_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE cgp_catch ${arg_LIBRARIES})
  target_compile_options(${name} PRIVATE -O0)
endfunction()

add_subdirectory(guest/load)
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# ctest runs the host's suites. It reads them from the suites.ini files each time, as test/run does.
file(CONFIGURE OUTPUT host-suites.cmake @ONLY CONTENT [[
execute_process(COMMAND /usr/bin/env "PYTHONPATH=@CMAKE_CURRENT_SOURCE_DIR@/guest" /usr/bin/python3 -B
                        "@CMAKE_CURRENT_SOURCE_DIR@/runner/ctest.py" "@PROJECT_BINARY_DIR@"
                OUTPUT_VARIABLE tests COMMAND_ERROR_IS_FATAL ANY)
cmake_language(EVAL CODE "${tests}")
]])
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/host-suites.cmake)
