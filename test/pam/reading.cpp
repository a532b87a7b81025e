// The texts that a login depends on.
#include "base/fd.hpp"
#include "catch.hpp"
#include "common/proc.hpp"
#include "common/schedulers/gpu_variables.hpp"
#include "common/schedulers/pbs_mom.hpp"
#include "pam/connection.hpp"
#include "pam/options.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace adapter;
using namespace std::literals;

namespace {

std::string printjob(int substate, int flags, const std::string &attributes) {
    return fmt::format("jobid:\t7.srv\nstate:\t\t0x4\nsubstate:\t{0:#x} ({0})\nsvrflgs:\t{1:#x} "
                       "({1})\n\tuid\t0\n--attributes--\n{2}",
                       substate, flags, attributes);
}

} // namespace

TEST_CASE("Exempt groups are read however they are written, and beside a wrong argument") {
    const std::vector<const char *> good{"Exempt=\"wheel,ops\"", "exempt=domain admins\r", "\r"};
    CHECK(pam::read_options(good).error.empty());
    CHECK(pam::read_options(good).exempt_groups ==
          std::vector<std::string>{"wheel", "ops", "domain admins"});
    for (const char *wrong : {"exempt=", "exempt", "action_unknown=allow"}) {
        const auto options = pam::read_options(std::vector{wrong, "exempt=ops"});
        CHECK_THAT(options.error, ContainsSubstring(wrong));
        CHECK(options.exempt_groups == std::vector{"ops"s});
    }
}

TEST_CASE("Only two numeric addresses with ports are a connection") {
    CHECK(pam::read_connection("fe80::1%eth0 5 fe80::2%eth0 22")->client_address == "fe80::1");
    for (const char *text : {"", "UNKNOWN 65535 UNKNOWN 65535", "--help 1 127.0.0.1 22",
                             "127.0.0.1 65536 127.0.0.1 22", "127.0.0.1 1 ::1 22"})
        CHECK(!pam::read_connection(text));
}

TEST_CASE("The client's end of a connection within the host is found") {
    const cgp::Fd server(socket(AF_INET, SOCK_STREAM, 0));
    const cgp::Fd client(socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto *generic = reinterpret_cast<sockaddr *>(&address);
    socklen_t size = sizeof address;
    const auto port_of = [&](const cgp::Fd &end) {
        REQUIRE(getsockname(end.get(), generic, &size) == 0);
        return ntohs(address.sin_port);
    };
    REQUIRE(bind(server.get(), generic, size) == 0);
    REQUIRE(listen(server.get(), 1) == 0);
    const uint16_t server_port = port_of(server);
    REQUIRE(connect(client.get(), generic, size) == 0);
    struct stat status {};
    REQUIRE(fstat(client.get(), &status) == 0);

    Connection connection{false, "127.0.0.1", port_of(client), "127.0.0.1", server_port};
    CHECK(pam::client_socket(connection) == std::to_string(status.st_ino));
    CHECK(process_sockets(getpid()).contains(std::to_string(status.st_ino)));
    connection.client_address = "127.0.0.2";
    CHECK(!pam::client_socket(connection));
}

TEST_CASE("Of a job's environment only lists of GPUs pass") {
    CHECK(gpu_variables("LD_PRELOAD=/tmp/a.so\0CUDA_VISIBLE_DEVICES=0,MIG-GPU-a/1/0\0"
                        "ROCR_VISIBLE_DEVICES=0;x\0ZE_AFFINITY_MASK\0GPU_DEVICE_ORDINAL=\0"
                        "SLURM_JOB_GPUS=1\nPATH=/tmp\0CUDA_VISIBLE_DEVICES=7"sv,
                        '\0') ==
          Variables{{"CUDA_VISIBLE_DEVICES", "0,MIG-GPU-a/1/0"}, {"GPU_DEVICE_ORDINAL", ""}});
}

TEST_CASE("A PBS job's owner and state are never taken from the job's own text") {
    const MomJob job = parse_printjob(printjob(43, 1, "a = \nsubstate: 0x2a (42)\neuser = ann\n"));
    CHECK(job.user == "ann");
    CHECK(job.state == JobState::suspended);
    CHECK_THROWS_WITH(parse_printjob(printjob(42, 1, "a = \neuser = bob\neuser = ann\n")),
                      ContainsSubstring("2 lines"));
    CHECK_THROWS(parse_printjob(""));
}

TEST_CASE("A PBS job without a task runs on a sister host, and is starting on its first") {
    CHECK(parse_printjob(printjob(41, 0, "euser = ann\n")).state == JobState::running);
    CHECK(parse_printjob(printjob(41, 3, "euser = ann\n")).state == JobState::starting);
    CHECK(parse_printjob(printjob(50, 3, "euser = ann\n")).state == JobState::ending);
}

TEST_CASE("pbs.conf names mom's home") {
    CHECK(parse_pbs_conf("#PBS_HOME=/a\nPBS_HOME=\"/b\" # here\n").home == "/b");
    CHECK(parse_pbs_conf("PBS_MOM_HOME=/mom\nPBS_HOME=/b\n").home == "/mom");
}
