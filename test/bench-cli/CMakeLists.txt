add_executable(bench_jobs jobs.c)
target_link_libraries(bench_jobs PRIVATE cgplugin)

add_executable(bench_bare_reads bare_reads.c)

if(LIBSYSTEMD_FOUND)
  add_executable(bench_bare_run bare_run.c)
  target_link_libraries(bench_bare_run PRIVATE cgplugin)
  add_executable(bench_bare_scope bare_run.c)
  target_compile_definitions(bench_bare_scope PRIVATE WITH_SCOPE)
  target_include_directories(bench_bare_scope SYSTEM PRIVATE ${LIBSYSTEMD_INCLUDE_DIRS})
  target_link_libraries(bench_bare_scope PRIVATE cgplugin ${LIBSYSTEMD_LINK_LIBRARIES})
  install(TARGETS bench_bare_run bench_bare_scope COMPONENT bench EXCLUDE_FROM_ALL)
endif()
