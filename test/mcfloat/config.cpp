#include "mcfloat/config.hpp"

#include "catch.hpp"
#include "mcfloat/ranges.hpp"

#include <algorithm>

using namespace mcfloat;
using Names = std::vector<std::string>;

namespace {

Config config_with(const std::string &members) {
    return read_config(cgp::json::parse(
        R"({"multicore_queues": "m", "maxdrain": 1, "maxfree": 9, )" + members + "}", "f"));
}

} // namespace

TEST_CASE("ranges expand with their padding") {
    CHECK(expand_ranges("td[098-100]") == Names{"td098", "td099", "td100"});
    CHECK(expand_ranges("n[9-10, 7].org, x y") == Names{"n9.org", "n10.org", "n7.org", "x", "y"});
    CHECK(expand_ranges("r[1-2]n[0-1]") == Names{"r1n0", "r1n1", "r2n0", "r2n1"});
}

TEST_CASE("malformed and huge ranges are refused") {
    for (const char *text :
         {"n[", "n]", "n[]", "n[2-1]", "n[a-b]", "n[1-]", "n[-1]", "n[[1]]",
          "n[0-999999999999999999]", "[0-999][0-999]", "n[0-9223372036854775807]"})
        CHECK_THROWS_AS(expand_ranges(text), std::invalid_argument);
}

TEST_CASE("compressed names expand to the same names") {
    CHECK(compress_ranges({"n3", "n1", "n2", "n5", "login"}) == "login,n[1-3,5]");
    Names names{"7",    "a",   "a0", "n09", "n010", "n10", "n9", "n99999999999999999999",
                "r1n1", "x1.y"};
    Names again = expand_ranges(compress_ranges(names));
    std::sort(names.begin(), names.end());
    std::sort(again.begin(), again.end());
    CHECK(again == names);
}

TEST_CASE("PIC's candidates are 152 nodes, and overlaps count once") {
    CHECK(config_with(R"("SCHEDULER": "Torque", "candidates":
        ["td[600-717]", "td[503-504]", "td[720-735]", "td[070-085]", "td600"])")
              .candidates.size() == 152);
}

TEST_CASE("a mistake in the configuration names its fix") {
    const std::string torque = R"("scheduler": "torque", "candidates": "n", )";
    const std::string slurm = R"("scheduler": "slurm", "candidates": "n", )";
    const std::pair<std::string, const char *> cases[] = {
        {torque + R"("max_drain": 3)", "not a known key"},
        {torque + R"("version": 2)", "reads version 1"},
        {torque + R"("job_width": 16)", "at least the job width, 16"},
        {torque + R"("shrink": {"variant": "half"})", R"(one of "nikhef", "pic")"},
        {torque + R"("multicore_label": "SC")", "different labels"},
        {torque + R"("multicore_label": "a; b")", "use only letters"},
        {torque + R"("single_core_queues": "s")", "remove it"},
        {torque + R"("state_file": "state.json")", "absolute path"},
        {slurm, R"(no value for "single_core_queues")"},
        {slurm + R"("single_core_queues": ["m"])", "also in multicore_queues"},
        {R"("scheduler": "torque", "candidates": [])", "at least one"},
        {R"("scheduler": "torque", "candidates": ["-x"])", "begin with a letter"},
        {R"("scheduler": "torque", "candidates": ["n[3-1]"])", "rising ranges"}};
    for (const auto &[members, advice] : cases)
        CHECK_THROWS_WITH(config_with(members), ContainsSubstring(advice));
}
