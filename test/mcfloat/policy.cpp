#include "mcfloat/policy.hpp"

#include "catch.hpp"

#include <algorithm>
#include <random>
#include <set>

using namespace mcfloat;

namespace {

Node node(const std::string &name, int64_t slots, int64_t singles, int64_t multicore = 0) {
    return {name, slots, slots - singles - 8 * multicore, singles, singles, multicore};
}

Node dedicated(Node node) {
    node.dedicated = true;
    return node;
}

std::vector<Node> copies(int count, const Node &model) {
    std::vector<Node> nodes;
    for (int i = 0; i < count; ++i)
        nodes.emplace_back(model).name += std::to_string(i);
    return nodes;
}

// As "+joins -leaves".
std::string moves(const Policy &policy, const Snapshot &snapshot,
                  const std::optional<Memory> &previous = std::nullopt) {
    std::string text;
    for (const Move &move : decide(policy, snapshot, previous).moves) {
        CHECK_FALSE(move.reason.empty());
        text +=
            (move.to == Move::To::multicore ? " +" : " -") + snapshot.candidates[move.node].name;
    }
    return text.erase(0, 1);
}

// What a run that saw the same nodes would have left.
Memory seen_before(Snapshot snapshot, int64_t seconds = 600) {
    snapshot.time -= seconds;
    return decide({}, snapshot, std::nullopt).memory;
}

size_t moves_in_second_run(const Policy &policy, int empty_nodes) {
    const Snapshot snapshot{0, copies(empty_nodes, dedicated(node("n", 8, 0))), 0};
    return decide(policy, snapshot, seen_before(snapshot)).moves.size();
}

} // namespace

TEST_CASE("the pool grows by the nodes likely to have room soonest") {
    const Snapshot snapshot{0,
                            {node("full8", 8, 8), node("full16", 16, 16), node("full32", 32, 32),
                             node("nearly", 16, 9), node("ready", 16, 8), node("small", 4, 0)},
                            100};
    CHECK(moves({}, snapshot) == "+ready +nearly +full32 +full16 +full8");
}

TEST_CASE("the time to room is that of enough jobs ending, each as likely as the next") {
    CHECK(time_to_room(node("", 16, 10), 8) == Approx(1.0 / 10 + 1.0 / 9));
    CHECK(time_to_room(node("", 16, 0, 2), 8) == Approx(0.5));
    CHECK(time_to_room(node("", 16, 8, 1), 8) < time_to_room(node("", 8, 8), 8));
    // Four jobs of two hardware threads each.
    CHECK(time_to_room({"", 8, 0, 4, 8}, 4) == Approx(1.0 / 4 + 1.0 / 3));
}

TEST_CASE("one run adds no more nodes than the waiting jobs need") {
    std::vector<Node> nodes = copies(4, node("n", 16, 16));
    CHECK(moves({}, {0, nodes, 0}).empty());
    CHECK(moves({}, {0, nodes, 2}) == "+n0 +n1");
    nodes.push_back(node("empty", 16, 0));
    CHECK(moves({}, {0, nodes, 2}) == "+empty");
    nodes.back().dedicated = true;
    CHECK(moves({}, {0, nodes, 2}).empty());
}

TEST_CASE("room that waiting jobs passed by does not hold back growth") {
    const Snapshot snapshot{0, {dedicated(node("unused", 8, 0)), node("other", 8, 8)}, 1};
    CHECK(moves({.variant = Variant::pic}, snapshot, seen_before(snapshot)) == "+other");
}

TEST_CASE("a node that has joined counts against the limits before any job on it ends") {
    Snapshot snapshot{0, copies(3, node("n", 16, 16)), 100};
    snapshot.candidates[0].dedicated = true;
    CHECK(moves({.maxdrain = 2}, snapshot) == "+n1");
    CHECK(moves({.maxfree = 14}, snapshot) == "+n1");
    CHECK(moves({.maxfree = 13}, snapshot).empty());
    snapshot.candidates[0] = dedicated(node("n0", 16, 0, 2));
    CHECK(moves({.maxdrain = 2}, snapshot) == "+n1 +n2");
}

TEST_CASE("a node too empty for MAXFREE gives way to one that fits") {
    CHECK(moves({.maxfree = 20}, {0, {node("empty", 64, 0), node("busy", 8, 8)}, 9}) == "+busy");
}

TEST_CASE("Nikhef returns half, rounded down, or the only one") {
    for (const auto &[count, returned] : {std::pair{0, 0U}, {1, 1U}, {2, 1U}, {3, 1U}, {11, 5U}})
        CHECK(moves_in_second_run({}, count) == returned);
    CHECK(moves_in_second_run({.nikhef_percent = 100}, 7) == 7);
}

TEST_CASE("PIC returns none until more than ten are underpopulated, then all") {
    CHECK(moves_in_second_run({.variant = Variant::pic}, 10) == 0);
    CHECK(moves_in_second_run({.variant = Variant::pic}, 11) == 11);
    CHECK(moves_in_second_run({.variant = Variant::pic, .pic_threshold = 2}, 3) == 3);
}

TEST_CASE("a node is underpopulated after two runs in a row with a whole width free") {
    const auto with_singles = [](int64_t count) {
        return Snapshot{0, {dedicated(node("n", 16, count))}, 0};
    };
    CHECK(moves({}, with_singles(8), seen_before(with_singles(8))) == "-n");
    CHECK(moves({}, with_singles(8), seen_before(with_singles(9))).empty());
    CHECK(moves({}, with_singles(9), seen_before(with_singles(8))).empty());
    CHECK(moves({}, with_singles(8), seen_before(with_singles(8), 1800)) == "-n");
    CHECK(moves({}, with_singles(8), seen_before(with_singles(8), 1801)).empty());
}

TEST_CASE("nodes without multicore jobs go back first") {
    const Snapshot snapshot{0, {dedicated(node("a", 32, 0, 1)), dedicated(node("b", 8, 0))}, 0};
    CHECK(moves({}, snapshot, seen_before(snapshot)) == "-b");
}

TEST_CASE("after a long time without demand every draining node goes back") {
    Snapshot snapshot{21600, {dedicated(node("a", 8, 5)), dedicated(node("full", 8, 0, 1))}, 0};
    CHECK(moves({}, snapshot, Memory{21000, 0, {}}) == "-a");
    CHECK(moves({}, snapshot, Memory{21000, 1, {}}).empty());
    CHECK(moves({}, snapshot, Memory{0, 0, {}}).empty());
    CHECK(moves({.idle_seconds = 0}, snapshot, Memory{21000, 0, {}}).empty());
    snapshot.waiting_jobs = 1;
    CHECK(moves({}, snapshot, Memory{21000, 0, {}}).empty());
}

TEST_CASE("on any cluster, growth keeps both limits and no offline node moves") {
    std::mt19937 random(1);
    const auto below = [&](int64_t bound) { return static_cast<int64_t>(random()) % bound; };
    int grown = 0;
    for (int round = 0; round < 3000; ++round) {
        const Policy policy{.maxdrain = below(8), .maxfree = 8 + below(90)};
        Snapshot snapshot{0, {}, below(30)};
        for (int i = 0; i < 20; ++i) {
            const int64_t slots = 4 * (1 + below(8));
            const int64_t multicore = below(slots / 8 + 1);
            Node &added = snapshot.candidates.emplace_back(
                node(std::to_string(i), slots, below(slots - 8 * multicore + 1), multicore));
            added.offline = below(10) == 0;
            added.dedicated = below(8) == 0;
            added.torn = below(10) == 0;
        }
        const auto previous = below(2) == 0 ? std::optional(seen_before(snapshot)) : std::nullopt;
        std::vector<Node> after = snapshot.candidates;
        std::set<size_t> moved;
        bool grew = false;
        for (const Move &move : decide(policy, snapshot, previous).moves) {
            Node &target = after[move.node];
            const bool joins = move.to == Move::To::multicore;
            REQUIRE((!target.offline && moved.insert(move.node).second));
            REQUIRE((joins || !target.dedicated || previous));
            grew = grew || (joins && !target.dedicated);
            target.dedicated = joins;
            target.torn = false;
        }
        int64_t draining = 0;
        int64_t free = 0;
        for (const Node &each : after) {
            REQUIRE((each.offline || !each.torn));
            draining += !each.offline && each.dedicated && each.free > 0 ? 1 : 0;
            free += !each.offline && each.dedicated ? each.free : 0;
        }
        grown += grew ? 1 : 0;
        REQUIRE((!grew || (draining <= policy.maxdrain && free <= policy.maxfree)));
    }
    CHECK(grown > 500);
}
