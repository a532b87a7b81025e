# A project of its own: cmake -S examples/embedding -B build-examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(cgplugin_examples LANGUAGES C)

if(NOT TARGET cgplugin::cgplugin)
  find_package(cgplugin 1 REQUIRED)
endif()

add_executable(confine confine.c)
target_link_libraries(confine PRIVATE cgplugin::cgplugin)

add_executable(scheduler scheduler.c job.c)
target_link_libraries(scheduler PRIVATE cgplugin::cgplugin)

# This one needs only the header.
add_executable(dlopen_client dlopen_client.c)
target_include_directories(dlopen_client PRIVATE
  $<TARGET_PROPERTY:cgplugin::cgplugin,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(dlopen_client PRIVATE ${CMAKE_DL_LIBS})
