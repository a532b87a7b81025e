#include "node.hpp"

#include "rig/process.hpp"

#include <boost/filesystem/operations.hpp>

#include <csignal>
#include <random>
#include <set>
#include <sys/resource.h>
#include <thread>

namespace {

struct Stored {
    Stored() { host.ledger = open_ledger(path); }

    Folder state;
    std::string path = state.path("ledger");
    Host host{Machine()};
};

} // namespace

TEST_CASE_METHOD(Stored, "what one process places, the next one finds") {
    const std::string name = "7[1].\"s\\rv\" \xff\xc3\xa9";
    CHECK(rig::in_child([&] { host.place(name, {{2, GiB}}); }).empty());
    host.ledger = open_ledger(path);
    CHECK(host.names() == Names{name});
    CHECK(text_of(host.get(name)) == "0,2 / 0");
    CHECK(host.try_place("next", {{3}}) == CGP_E_BUSY);
    CHECK(host.release(name) == CGP_OK);
    CHECK(host.release(name) == CGP_OK);
    CHECK(attempt_make<Placement>(cgp_ledger_get, host.ledger.get(), name.c_str()) == CGP_E_GONE);
}

TEST_CASE_METHOD(Stored, "looking and dry runs leave no file") {
    host.rules.flags = CGP_PLACE_DRY_RUN;
    host.place("job", {{1}});
    CHECK(host.names().empty());
    CHECK(boost::filesystem::is_empty(state.top()));
}

TEST_CASE_METHOD(Stored, "processes and threads that place at once never get the same CPU") {
    host.rules.threads = CGP_THREADS_EACH;
    const auto work = [&](const std::string &name) {
        for (int round = 0; round < 50; ++round) {
            host.place(name, {{1}});
            rig::expect(host.release(name) == CGP_OK, "cannot release");
        }
        host.place(name, {{1}});
    };
    std::vector<rig::Process> children;
    for (const std::string name : {"a", "b", "c", "d"})
        children.push_back(rig::Process::fork([&] {
            std::thread other(work, name + "2");
            work(name);
            other.join();
        }));
    for (rig::Process &child : children)
        CHECK(child.finish().empty());
    std::set<std::string> cpus;
    for (const std::string &name : host.names())
        cpus.insert(cgp_placement_cpus(host.get(name).get()));
    CHECK(cpus.size() == 8);
}

TEST_CASE_METHOD(Stored, "a writer that is killed at any point leaves the old state or the new") {
    host.place("bystander", {{1}});
    host.place("job", {{1}});
    std::mt19937 random(Catch::getSeed());
    for (int round = 0; round < 200; ++round) {
        rig::Process writer = rig::Process::fork([&] {
                                  rig::tell("ready");
                                  for (uint64_t count = 0;; ++count)
                                      host.resize("job", {{1 + count % 2}});
                              }).ready();
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
        writer.kill();
        REQUIRE(text_of(host.get("bystander")) == "0 / 0");
        // This needs the lock, too.
        REQUIRE(host.resize("job", {{1}}) == "4 / 1");
    }
    // The next change takes over what a killed writer left. The last resize may have been none.
    host.resize("job", {{2}});
    CHECK_FALSE(rig::exists(path + ".new"));
}

TEST_CASE_METHOD(Stored, "a write that fails halfway changes nothing") {
    host.place("old", {{1}});
    CHECK(rig::in_child([&] {
              const rlimit small{300, 300};
              ::signal(SIGXFSZ, SIG_IGN);
              ::setrlimit(RLIMIT_FSIZE, &small);
              rig::expect(host.try_place("new", {{1}}) == CGP_E_SYSTEM, "it was not refused");
          }).empty());
    CHECK(host.names() == Names{"old"});
}

TEST_CASE_METHOD(Stored, "without a tree to rebuild from, a damaged file is refused and kept") {
    host.place("job", {{1}});
    const std::string whole = rig::read_file(path);
    Names damaged{std::string(1000000, '['), "[]", "{}", std::string(17 * MiB, ' ') + whole};
    for (size_t length = 0; length < whole.size(); ++length)
        damaged.push_back(whole.substr(0, length));
    for (const auto &[from, to] : {std::pair<std::string, std::string>{"\"active\"", "\"odd\""},
                                   {"\"cpus\":\"0\"", "\"cpus\":[]"},
                                   {"any cpus 1", "any cpus"},
                                   {"\"gpus\":[]", "\"gpus\":[{}]"}})
        damaged.push_back(std::string(whole).replace(whole.find(from), from.size(), to));
    for (const std::string &text : damaged) {
        state.put("ledger", text);
        const auto result = host.try_place("new", {{1}});
        REQUIRE(result == CGP_E_INVALID);
        REQUIRE(result.says("damaged"));
        REQUIRE(boost::filesystem::file_size(path) == text.size());
    }
}

TEST_CASE_METHOD(Stored, "the version and the boot decide whether a file is used") {
    host.place("job", {{4}});
    std::string text = rig::read_file(path);
    SECTION("a later release's is refused") {
        state.put("ledger", text.replace(text.find("\"version\":1"), 11, "\"version\":2"));
        CHECK(host.try_place("new", {}) == CGP_E_UNSUPPORTED);
        CHECK(rig::read_file(path) == text);
    }
    SECTION("fields that it adds within a version are passed over") {
        state.put("ledger", text.insert(text.find("\"name\""), "\"new\":{\"a\":[1.5]},"));
        CHECK(host.names() == Names{"job"});
    }
    SECTION("an earlier boot's holds nothing") {
        state.put("ledger", text.insert(text.find("\"boot\":\"") + 8, "x"));
        CHECK(host.try_place("job", {{4}}) == CGP_OK);
    }
}

TEST_CASE_METHOD(Stored, "a ledger takes memory and time in proportion to its size") {
    host.place("job", {{1}});
    const std::string whole = rig::read_file(path);
    const size_t start = whole.find('\n') + 1;
    std::string record = whole.substr(start, whole.rfind('\n') - start);
    const auto change = [](std::string text, const std::string &from, const std::string &to) {
        return text.replace(text.find(from), from.size(), to);
    };
    std::string amounts = "\"any cpus 1\"";
    for (int node = 0; node < 60000; ++node)
        amounts += ",\"" + std::to_string(node) + " memory_bytes 1\"";
    std::string text = whole.substr(0, start) + change(record, "\"any cpus 1\"", amounts);
    record = change(change(record, R"("cpus":"0")", R"("cpus":"8-65535")"), R"("mems":"0")",
                    R"("mems":"0-65535")");
    for (int count = 0; count < 4000; ++count)
        text += "," + change(record, "\"job", "\"wide" + std::to_string(count));
    state.put("ledger", text + "]}");

    CHECK(rig::in_child([&] {
              rusage before{};
              rusage after{};
              ::getrusage(RUSAGE_SELF, &before);
              rig::expect(host.try_place("new", {{1}}) == CGP_OK, "cannot place");
              ::getrusage(RUSAGE_SELF, &after);
              // As lists of ids these take 4 GiB. The margins are for sanitizers.
              rig::expect(after.ru_maxrss - before.ru_maxrss < 600L * 1024, "too much memory");
              rig::expect(after.ru_utime.tv_sec < 8, "too much time");
          }).empty());
    CHECK(cgp_placement_cpus(host.get("wide7").get()) == std::string("8-65535"));
}

TEST_CASE_METHOD(Stored, "a path that is no place for a ledger is refused") {
    CHECK_THROWS_WITH(open_ledger(state.path("missing/ledger")), ContainsSubstring("create it"));
    state.put("target", "precious");
    boost::filesystem::create_symlink("target", path);
    CHECK(host.try_place("job", {{1}}) == CGP_E_UNSUPPORTED);
    CHECK(rig::read_file(path) == "precious");
}
