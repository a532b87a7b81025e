// The promises of the C header that need no cgroup: errors, options, names, limits and policies.
#include "catch.hpp"
#include "rig/system.hpp"
#include "rig/values.hpp"

#include <algorithm>
#include <set>

using namespace rig;

namespace {

// Options that are refused before any cgroup is looked at, and could change none.
cgp_context_options looking() {
    auto settings = options<cgp_context_options>();
    settings.root = CGP_ROOT_PATH;
    settings.path = "/no/such/cgroup";
    settings.flags = CGP_CONTEXT_READ_ONLY;
    return settings;
}

Result try_open(const cgp_context_options *settings) {
    return attempt_make<adapter::Context>(cgp_context_open, settings);
}

size_t distinct_names(const char *(*name_of)(uint32_t)) {
    std::set<std::string> names;
    for (uint32_t key = 1; name_of(key) != nullptr; key++)
        names.insert(name_of(key));
    return names.size();
}

uint32_t constants_in_header(const std::string &prefix) {
    const auto lines = split(read_file(CGP_HEADER), '\n');
    return std::count_if(lines.begin(), lines.end(), [&](const std::string &line) {
        return line.starts_with("    " + prefix);
    });
}

} // namespace

TEST_CASE("an error is optional, and keeps a user's text on one line", "[header]") {
    uint64_t bytes = 0;
    CHECK(cgp_size_parse("lots", &bytes, nullptr) == CGP_E_INVALID);
    const Result result = attempt(cgp_size_parse, "{} %s\n\x1b[2J", &bytes);
    CHECK(result.says("{} %s"));
    CHECK_FALSE(result.says("\x1b"));
    CHECK(result.path.empty());
    CHECK(result.number == 0);
}

TEST_CASE("a null argument is an error, and no crash", "[header]") {
    uint64_t number = 0;
    CHECK(attempt(cgp_size_parse, nullptr, &number) == CGP_E_INVALID);
    CHECK(attempt(cgp_size_parse, "1", nullptr) == CGP_E_INVALID);
    CHECK(attempt(cgp_limits_new, nullptr) == CGP_E_INVALID);
    CHECK(attempt(cgp_limits_set_text, Limits(), CGP_LIMIT_CPUS, 0, nullptr) == CGP_E_INVALID);
    CHECK(attempt(cgp_devices_add, nullptr, CGP_DEVICES_DENY, "c 1:1") == CGP_E_INVALID);
    CHECK(attempt(cgp_context_lock, nullptr, 0) == CGP_E_INVALID);
    CHECK(attempt_make<adapter::Group>(cgp_group_create, nullptr, "job", nullptr) == CGP_E_INVALID);
    CHECK(attempt(cgp_group_limit, nullptr, Limits(), 0) == CGP_E_INVALID);
    CHECK(attempt(cgp_group_destroy, nullptr, nullptr, nullptr) == CGP_E_INVALID);
    CHECK(attempt(cgp_watch_read, nullptr, nullptr) == CGP_E_INVALID);
    CHECK(cgp_entry_enter(nullptr) == CGP_E_INVALID);
    CHECK(cgp_stats_get(nullptr, CGP_STAT_PIDS, &number) != CGP_OK);

    cgp_free(nullptr);
    cgp_error_free(nullptr);
    cgp_context_close(nullptr);
    cgp_group_close(nullptr);
    cgp_limits_free(nullptr);
    cgp_devices_free(nullptr);
    cgp_entry_close(nullptr);
    cgp_stats_free(nullptr);
    cgp_verdict_free(nullptr);
    cgp_outcome_free(nullptr);
    cgp_watch_free(nullptr);
}

TEST_CASE("options from a newer header are accepted while the new fields are zero", "[header]") {
    struct {
        cgp_context_options known = looking();
        uint64_t unknown = 0;
    } newer;
    const int plain = try_open(&newer.known).code;
    REQUIRE(plain != CGP_E_INVALID);
    newer.known.size = sizeof newer;
    CHECK(try_open(&newer.known) == plain);
    newer.unknown = 1;
    CHECK_FALSE(try_open(&newer.known) == plain);
}

TEST_CASE("options that make no sense are refused", "[header]") {
    cgp_context_options settings = looking();
    SECTION("no size") {
        settings.size = 0;
    }
    SECTION("an unknown kind of root") {
        settings.root = 99;
    }
    SECTION("an unknown flag") {
        settings.flags |= 1U << 30U;
    }
    SECTION("an unknown controller") {
        settings.required_controllers = 1U << 30U;
    }
    SECTION("no path") {
        settings.path = nullptr;
    }
    SECTION("a leaf that is a path") {
        settings.leaf = "../out";
    }
    CHECK(try_open(&settings) == CGP_E_INVALID);
}

TEST_CASE("every key has a name of its own", "[header]") {
    CHECK(distinct_names(cgp_limit_name) == constants_in_header("CGP_LIMIT_"));
    CHECK(distinct_names(cgp_stat_name) == constants_in_header("CGP_STAT_"));
    CHECK(cgp_limit_name(0) == nullptr);
    CHECK(cgp_stat_name(0) == nullptr);
    CHECK(cgp_limit_name(CGP_LIMIT_IO_WEIGHT) == std::string("io_weight"));
    CHECK(cgp_stat_name(CGP_STAT_MEMORY_OWN_PEAK_BYTES) == std::string("memory_own_peak_bytes"));
    CHECK(cgp_quality_name(CGP_QUALITY_AMBIGUOUS) == std::string("ambiguous"));
    CHECK(cgp_quality_name(99) == nullptr);
    CHECK(cgp_controller_name(CGP_CONTROLLER_HUGETLB) == std::string("hugetlb"));
    CHECK(cgp_controller_name(CGP_CONTROLLER_CPU | CGP_CONTROLLER_IO) == nullptr);
    CHECK(cgp_controller_name(1U << 30U) == nullptr);
    CHECK(cgp_version() == std::string(PROJECT_VERSION));
}

TEST_CASE("a limit is unchanged, unlimited or a value", "[header]") {
    const Limits limits{{CGP_LIMIT_MEMORY_MAX_BYTES, "1G"},
                        {CGP_LIMIT_SWAP_MAX_BYTES, "0"},
                        {CGP_LIMIT_PIDS_MAX, " Unlimited "},
                        {CGP_LIMIT_CPUS, "3,0-1"},
                        {CGP_LIMIT_MEMS, "MAX"},
                        {CGP_LIMIT_HUGETLB_MAX_BYTES, "4M", 2 * MiB},
                        {CGP_LIMIT_HUGETLB_MAX_BYTES, "2G", GiB},
                        {CGP_LIMIT_MEMORY_MAX_BYTES, "1.5G"}};
    CHECK(limits.at(CGP_LIMIT_MEMORY_MAX_BYTES) == 1536 * MiB);
    CHECK(limits.at(CGP_LIMIT_SWAP_MAX_BYTES) == 0);
    CHECK(limits.at(CGP_LIMIT_PIDS_MAX) == CGP_UNLIMITED);
    CHECK_FALSE(limits.has(CGP_LIMIT_CPU_WEIGHT));
    CHECK(limits.list(CGP_LIMIT_CPUS) == "0-1,3");
    CHECK(limits.at(CGP_LIMIT_CPUS) == 3);
    CHECK(cgp_limits_get_list(limits, CGP_LIMIT_MEMS) == nullptr);
    CHECK(cgp_limits_get_list(limits, CGP_LIMIT_MEMORY_MAX_BYTES) == nullptr);
    CHECK(limits.at(CGP_LIMIT_HUGETLB_MAX_BYTES, 2 * MiB) == 4 * MiB);

    std::set<std::pair<uint32_t, uint64_t>> walked;
    uint32_t key = 0;
    uint64_t qualifier = 0;
    for (size_t index = 0; cgp_limits_at(limits, index, &key, &qualifier) == CGP_OK; index++)
        CHECK(walked.emplace(key, qualifier).second);
    CHECK(walked.size() == 7);
}

TEST_CASE("a bad limit is refused, and changes nothing", "[header]") {
    const Limits limits;
    for (const Limit &bad : std::vector<Limit>{{0, "1"},
                                               {999, "1"},
                                               {CGP_LIMIT_MEMORY_MAX_BYTES, "-1"},
                                               {CGP_LIMIT_MEMORY_MAX_BYTES, "1G", 1},
                                               {CGP_LIMIT_SWAPPINESS, "201"},
                                               {CGP_LIMIT_OOM_KILL_ALL, "2"},
                                               {CGP_LIMIT_CPUS, ""},
                                               {CGP_LIMIT_CPU_WEIGHT, "0"},
                                               {CGP_LIMIT_CPU_WEIGHT, "10001"},
                                               {CGP_LIMIT_CPU_QUOTA_USEC, "999"},
                                               {CGP_LIMIT_CPU_PERIOD_USEC, "1000001"},
                                               {CGP_LIMIT_PIDS_MAX, "1.5"},
                                               {CGP_LIMIT_PIDS_MAX, "18446744073709551615"},
                                               {CGP_LIMIT_HUGETLB_MAX_BYTES, "1G"},
                                               {CGP_LIMIT_HUGETLB_MAX_BYTES, "1G", 3 * MiB},
                                               {CGP_LIMIT_IO_READ_BPS, "1M", 8},
                                               {CGP_LIMIT_IO_READ_BPS, "0", 8 * 4 * GiB}}) {
        CAPTURE(bad.key, bad.text);
        CHECK(attempt(cgp_limits_set_text, limits, bad.key, bad.qualifier, bad.text.c_str()) ==
              CGP_E_INVALID);
    }
    CHECK(attempt(cgp_limits_set, limits, CGP_LIMIT_CPUS, 0, 4) == CGP_E_INVALID);
    uint32_t key = 0;
    uint64_t qualifier = 0;
    CHECK(cgp_limits_at(limits, 0, &key, &qualifier) == CGP_E_ABSENT);
    CHECK(attempt(cgp_limits_set, limits, CGP_LIMIT_CPUS, 0, CGP_UNLIMITED) == CGP_OK);
}

TEST_CASE("device rules are checked as they are added", "[header]") {
    const Policy policy(CGP_DEVICES_DENY);
    const auto add = [&](const char *rule) {
        return attempt(cgp_devices_add, policy, CGP_DEVICES_ALLOW, rule);
    };
    for (const char *rule : {"c 1:5 rw", "b 8:* rwm", "a *:* m", "c 1:3", " C  1:3\tRW\r\n",
                             "/dev/null", "/dev/null rw"})
        CHECK(add(rule) == CGP_OK);
    for (const char *rule : {"", "c", "x 1:5 r", "c 1 r", "c 1:5 rx", "c -1:5 r", "c 4096:0 r",
                             "c 1:4294967295 r", "c 1:5 r w", "/etc/passwd rw"})
        CHECK(add(rule) == CGP_E_INVALID);
    CHECK(add("/dev/no-such-device rw").says("/dev/no-such-device"));
    CHECK(attempt(cgp_devices_add, policy, 2, "c 1:5 r") == CGP_E_INVALID);
    CHECK(attempt_make<adapter::Devices>(cgp_devices_new, 2) == CGP_E_INVALID);
    CHECK_THROWS_WITH(Policy(CGP_DEVICES_DENY, std::vector<std::string>(2049, "allow c 1:5")),
                      ContainsSubstring("2048"));
}

TEST_CASE("statistics that were never read are absent, not zero", "[header]") {
    const auto stats = make<adapter::Stats>(cgp_stats_new);
    for (const uint32_t key : {0U, uint32_t{CGP_STAT_OOM_KILLS}, 999U}) {
        uint64_t value = 42;
        CHECK(cgp_stats_get(stats.get(), key, &value) == CGP_E_ABSENT);
        CHECK(cgp_stats_quality(stats.get(), key) == CGP_QUALITY_ABSENT);
        CHECK(value == 42);
    }
}
