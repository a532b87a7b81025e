find_package(CLI11 CONFIG REQUIRED)

# All but the command line, so that the tests can link it.
add_library(cgp_mcfloat STATIC
  check.cpp config.cpp log.cpp policy.cpp ranges.cpp run.cpp state.cpp status.cpp
  drivers/answer.cpp drivers/pbs.cpp drivers/process.cpp drivers/slurm.cpp
  simulate/chart.cpp simulate/command.cpp simulate/engine.cpp simulate/report.cpp
  simulate/swf.cpp simulate/workload.cpp)
target_link_libraries(cgp_mcfloat PUBLIC cgp_adapter_common)

add_executable(mcfloat main.cpp)
target_link_libraries(mcfloat PRIVATE cgp_mcfloat CLI11::CLI11)
target_compile_definitions(mcfloat PRIVATE MCFLOAT_VERSION="${PROJECT_VERSION}")

install(TARGETS mcfloat RUNTIME COMPONENT tools)
install(FILES mcfloat.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8 COMPONENT tools)
install(FILES site/mcfloat.service site/mcfloat.timer DESTINATION lib/systemd/system
        COMPONENT tools)
# Nothing goes to /etc: installing the tools on a node must not start moving nodes.
install(FILES README.md site/mcfloat.cron site/mcfloat.logrotate site/slurm.json site/openpbs.json
              site/torque.json
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/mcfloat COMPONENT tools)
