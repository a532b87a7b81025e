// Reading what the kernel writes: keyed files, the mount table and paths.
#include "base/text.hpp"
#include "catch.hpp"
#include "model/disk_io.hpp"
#include "model/error.hpp"
#include "model/limits.hpp"
#include "model/mounts.hpp"
#include "model/names.hpp"

using namespace cgp;

namespace {

std::string mount_line(const std::string &point, const std::string &type,
                       const std::string &options, const std::string &root = "/") {
    return "35 24 0:30 " + root + " " + point + " rw,nosuid shared:9 - " + type + " none " +
           options + "\n";
}

const std::string unified = mount_line("/sys/fs/cgroup/unified", "cgroup2", "rw,nsdelegate");
const std::string cpu = mount_line("/sys/fs/cgroup/cpu,cpuacct", "cgroup", "rw,cpu,cpuacct");
const std::string named = mount_line("/sys/fs/cgroup/systemd", "cgroup", "rw,xattr,name=systemd");

} // namespace

TEST_CASE("only a whole key matches", "[kernel text]") {
    const char *text = "oom_group_kill 9\noom_kill 2\nunder_oom 7\noom 1\nnew_key x y\n"
                       "anon_thp 5\ninactive_anon 6\nanon 3";
    CHECK(field(text, "oom") == 1U);
    CHECK(field(text, "oom_kill") == 2U);
    CHECK(field(text, "anon") == 3U);
    CHECK_FALSE(field(text, "kill"));
    CHECK_FALSE(field(text, "new_key"));
    CHECK_FALSE(field("", "oom"));
    CHECK(assignment("8:0 dbytes=1 rbytes=2 bytes=3", "bytes") == "3");
    CHECK_FALSE(assignment("8:0 rbytes=2", "rbyte"));
}

TEST_CASE("each of the kernel's ways to say unlimited is understood", "[kernel text]") {
    for (const char *text : {"max\n", "-1\n", "9223372036854771712\n", "9223372036854710272\n"})
        CHECK(parse_kernel_limit(text) == CGP_UNLIMITED);
    CHECK(parse_kernel_limit("0\n") == 0U);
    CHECK_FALSE(parse_kernel_limit(""));
    CHECK_FALSE(parse_number("18446744073709551616"));
}

TEST_CASE("the hierarchy follows from the mounts", "[kernel text]") {
    const auto hierarchy = [](const std::string &text) {
        return host_hierarchy(parse_mounts(text));
    };
    CHECK(hierarchy(mount_line("/sys/fs/cgroup", "tmpfs", "ro")) == 0);
    CHECK(hierarchy(cpu + named) == CGP_HIERARCHY_V1);
    CHECK(hierarchy(unified) == CGP_HIERARCHY_V2);
    CHECK(hierarchy(unified + named) == CGP_HIERARCHY_V2);
    CHECK(hierarchy(unified + cpu) == CGP_HIERARCHY_HYBRID);
}

TEST_CASE("co-mounted, escaped, partial and hidden mounts are read", "[kernel text]") {
    const auto mounts = parse_mounts(
        cpu + "not a mount - \n" +
        mount_line("/my\\040jobs", "cgroup", "rw,cpuset,release_agent=/bin/memory", "/a\\134b") +
        mount_line("/hidden", "cgroup", "rw,pids") + mount_line("/hidden", "tmpfs", "rw") +
        mount_line("/other", "cgroup", "rw,name=elogind"));
    REQUIRE(mounts.size() == 2);
    CHECK(mounts[0].controllers == (CGP_CONTROLLER_CPU | CGP_CONTROLLER_CPUACCT));
    CHECK(mounts[1].controllers == CGP_CONTROLLER_CPUSET);
    CHECK(mounts[1].point == "/my jobs");
    CHECK(mounts[1].root == "/a\\b");
}

TEST_CASE("a process's cgroup is found for each mount", "[kernel text]") {
    const auto mounts = parse_mounts(cpu + named + unified);
    const char *text = "5:cpuset:/wrong\n4:cpu,cpuacct:/job:1\n1:name=systemd:/unit\n0::/a b\n";
    CHECK(membership(text, mounts.at(0)) == "/job:1");
    CHECK(membership(text, mounts.at(1)) == "/unit");
    CHECK(membership(text, mounts.at(2)) == "/a b");
    CHECK_FALSE(membership("0::/\n", mounts.at(0)));
}

TEST_CASE("a path is within another only by whole names", "[kernel text]") {
    CHECK(within("/job_1/step", "/job_1"));
    CHECK(within("/job_1", "/"));
    CHECK_FALSE(within("/job_10", "/job_1"));
    CHECK_FALSE(within("/../outside", "/"));
    CHECK(below("/job/step", "/job") == "step");
    CHECK(clean_path("a//b/") == "a/b");
    CHECK_THROWS_AS(clean_path("a/../b"), Error);
}

TEST_CASE("a name that the kernel may one day use for a file is refused", "[kernel text]") {
    for (const char *name : {"memory.future", "blkio.weight", "cgroup.x", "irq.pressure", "tasks"})
        CHECK_THROWS_AS(check_group_name(name), Error);
    for (const char *name : {"memory", "memoryhog.1", "123[4].srv.example.org", "...", "-rf"})
        CHECK_NOTHROW(check_group_name(name));
}

TEST_CASE("io.stat is read where a disk without I/O has no line of its own", "[kernel text]") {
    const auto disks = parse_io_stat("7:1 8:0 rbytes=1 wbytes=2 rios=3 wios=4 dbytes=5\n8:16\n");
    REQUIRE(disks.size() == 3);
    CHECK(disks[0].counts[0] == 0);
    CHECK(disks[1].disk == "8:0");
    CHECK(disks[1].counts == std::array<uint64_t, 4>{1, 2, 3, 4});
}

TEST_CASE("I/O through a stack of devices counts once", "[kernel text]") {
    const auto total = [](const std::vector<DiskIo> &disks) {
        Stats stats;
        set_io_totals(disks, false, stats);
        return std::to_string(stats.get(CGP_STAT_IO_READ_BYTES).value_or(0)) + " " +
               quality_name(stats.quality(CGP_STAT_IO_READ_BYTES));
    };
    const DiskIo array{"9:0", {64}, {{{"8:0"}, {"8:16"}}}};
    const DiskIo volume{"253:0", {64}, {{{"8:0", true}}}};
    const DiskIo loop{"7:0", {64}, {{}, true, true}};
    CHECK(total({{"8:0", {64}}, {"8:16", {10}}}) == "74 exact");
    CHECK(total({array, {"8:0", {64}}, {"8:16", {64}}}) == "64 exact");
    CHECK(total({array, {"8:0", {32}}, {"8:16", {32}}}) == "64 exact");
    CHECK(total({array}) == "64 exact");
    CHECK(total({volume, {"8:0", {64}}}) == "64 exact");
    CHECK(total({volume, {"8:0", {74}}}) == "74 estimated");
    CHECK(total({loop}) == "64 exact");
    CHECK(total({loop, volume, {"8:0", {64}}}) == "64 estimated");
}
