#include "base/fd.hpp"
#include "base/files.hpp"

#include "catch.hpp"

#include <sys/resource.h>

namespace {

uint64_t table_size() {
    const std::string status = cgp::read_file("/proc/self/status").value_or("");
    const std::string key = "FDSize:";
    return std::stoull(status.substr(status.find(key) + key.size()));
}

} // namespace

TEST_CASE("room for descriptors is made as far as the limit allows, and none stays open") {
    rlimit usual{};
    REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    const rlimit low{600, usual.rlim_max};
    REQUIRE(setrlimit(RLIMIT_NOFILE, &low) == 0);
    const size_t open = cgp::names_in("/proc/self/fd").size();
    cgp::reserve_descriptors(300);
    CHECK(table_size() >= 300);
    cgp::reserve_descriptors(UINT64_MAX);
    CHECK(table_size() >= 600);
    CHECK(cgp::names_in("/proc/self/fd").size() == open);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &usual) == 0);
}
