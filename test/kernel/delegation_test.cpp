// What a job's own user can and cannot do through cgroupfs.
#include "kernel.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

namespace {

// Runs `body` as the job's user, inside the job.
Process as_user(const Job &job, const std::function<void()> &body) {
    const auto entry = make<adapter::Entry>(cgp_entry_open, job);
    return Process::fork([&] {
        expect_system(cgp_entry_enter(entry.get()) == CGP_OK, "enter");
        become_user(ordinary_user);
        body();
    });
}

void delegate(const Job &job) {
    if (!on_v2())
        SKIP("only v2 can delegate safely");
    call(cgp_group_delegate, job, ordinary_user, ordinary_user);
}

// The job's own cgroup as the root, as a container runtime or a workflow tool would use it.
Job users_root() {
    return Context(rooted(CGP_ROOT_SELF)).root();
}

// The sandbox's directories, as a shell pattern.
std::string trees_of(const Sandbox &box) {
    return "/sys/fs/cgroup" + std::string(on_v2() ? "" : "/*") + box.area.path();
}

bool is_delegated_file(const std::string &path) {
    return path.ends_with("/cgroup.procs") || path.ends_with("/cgroup.threads") ||
           path.ends_with("/cgroup.subtree_control");
}

// The kernel leaves v1's file for event registration open to all. It sets nothing.
bool opens_for_writing(const std::string &path) {
    return !path.ends_with("/cgroup.event_control") &&
           (open(path.c_str(), O_WRONLY | O_CLOEXEC) >= 0 || errno != EACCES);
}

} // namespace

TEST_CASE("v1 refuses to delegate", "[delegation]") {
    const Sandbox box;
    CHECK(attempt(cgp_group_delegate, box.root.create("job"), ordinary_user, ordinary_user) ==
          (on_v2() ? CGP_OK : CGP_E_UNSUPPORTED));
}

TEST_CASE("a user divides a delegated job, and an OOM in there is told apart", "[delegation]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("128M"));
    delegate(job);
    const bool removed = GENERATE(false, true);
    CHECK(as_user(job, [&] {
              const Job part = users_root().create("part", memory_limit("16M"));
              tell(part.run("anon 32M"));
              tell((removed ? part.destroy().verdict : part.verdict()).name);
          }).finish() == "signal 9; oom_limit");
    const Outcome outcome = job.destroy();
    CHECK(outcome.verdict == "oom_descendant");
    CHECK(outcome.stats.at(CGP_STAT_OOM_KILLS) == 1);
    CHECK(box.area.content().empty());
}

TEST_CASE("a dry run refuses a limit that the user may not write", "[delegation]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("16M"));
    CHECK(as_user(job, [&] {
              const Result result = job.limit(memory_limit("32M"), CGP_APPLY_DRY_RUN);
              expect(result == CGP_E_NOT_DELEGATED, "the dry run passed");
          }).finish() == silence);
}

TEST_CASE("a user can neither lift the limits nor leave", "[delegation]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("16M"));
    const Job sibling = box.root.create("sibling");
    const bool delegated = GENERATE(false, true) && on_v2();
    if (delegated) {
        delegate(job);
        delegate(sibling);
    }
    // Every file that root could write, of the job, its sibling and the root, in every tree.
    const Names files = split(shell("find " + trees_of(box) + " -type f -perm -u+w"), '\n');
    REQUIRE(std::count(files.begin(), files.end(),
                       job.directory() + (on_v2() ? "/memory.max" : "/memory.limit_in_bytes")) ==
            1);
    CHECK(as_user(job, [&] {
              for (const std::string &file : files)
                  expect((delegated && is_delegated_file(file)) || !opens_for_writing(file), file);
              for (const std::string &place :
                   {sibling.directory(), box.root.directory(), mount_of("memory")})
                  expect(!try_write(place + "/cgroup.procs", "0"), "moved to " + place);
              expect(mkdir((box.root.directory() + "/mine").c_str(), 0755) != 0, "made a group");
              become_load("anon 32M");
          }).finish() == "signal 9");
}

TEST_CASE("a user cannot hold up the supervisor with locks", "[delegation]") {
    Sandbox box;
    const Job job = box.root.create("job");
    if (GENERATE(false, true) && on_v2())
        delegate(job);
    const Process holder =
        as_user(job, [&] {
            // Every lock that the user can get, on ours and on every file of the root and the job.
            for (const std::string &path :
                 split(shell("find /run/cgplugin.lock " + trees_of(box) + " -maxdepth 2"), '\n')) {
                const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
                struct flock whole {};
                whole.l_type = F_RDLCK;
                fcntl(file, F_OFD_SETLK, &whole);
                flock(file, LOCK_EX | LOCK_NB);
            }
            tell("ready");
            pause();
        }).ready();
    box.settings.timeout_ms = 20000;
    const Job root = Context(box.settings).root();
    CHECK(root.create("next").destroy().result == CGP_OK);
    CHECK(root.open("job").destroy().result == CGP_OK);
}

TEST_CASE("a user can neither forge our notes nor lead us out of the root", "[delegation]") {
    const Sandbox box(CGP_FEATURE_LOCAL_EVENTS); // so that counts come from notes on v2 too
    const Area outside;
    outside.prepare("/other");
    const Process bystander = Process::load("ready pause").ready();
    outside.move(bystander.pid(), "other");
    const Job job = box.root.create("job", memory_limit("64M"));
    const bool delegated = GENERATE(false, true) && on_v2();
    if (delegated)
        delegate(job);
    const Process user =
        as_user(job, [&] {
            expect_system(chdir(job.directory().c_str()) == 0, "chdir");
            const std::string target = mount_of("memory") + outside.path() + "/other";
            expect(symlink(target.c_str(), "_procs") != 0, "made a link");
            expect((mkdir("part", 0755) == 0) == delegated, "part");
            expect(rename(target.c_str(), "moved") != 0, "took a group in");
            constexpr std::string_view forged = "1\n9 1 1";
            for (const char *place : {".", "part"})
                for (const char *name : {"user.cgplugin.kills", "trusted.cgplugin.kills"})
                    expect((setxattr(place, name, forged.data(), forged.size(), 0) == 0) ==
                               (delegated && *name == 'u'),
                           name);
            tell("ready");
            pause();
        }).ready();
    CHECK(job.limit(memory_limit("32M")) == CGP_OK);
    const Outcome outcome = job.destroy();
    CHECK(outcome.verdict == "ok");
    CHECK(outcome.stats.at(CGP_STAT_OOM_KILLS) == 0);
    CHECK(alive(bystander.pid()));
    CHECK(cgroup_of(bystander.pid()) == outside.path() + "/other");
}

TEST_CASE("whatever a user builds is bounded, and goes with the job", "[delegation]") {
    const Sandbox box(GENERATE(as<uint32_t>{}, 0, CGP_FEATURE_KILL));
    const Job job = box.root.create("job");
    delegate(job);
    Process builder = as_user(job, [&] {
        expect_system(chdir(job.directory().c_str()) == 0, "chdir");
        for (const char *name : {"_procs", "io.odd", "tab\there", "threads", "threads/one"})
            expect_system(mkdir(name, 0755) == 0, name);
        write_file("threads/one/cgroup.type", "threaded");
        write_file("threads/cgroup.procs", "0");
        write_file("threads/one/cgroup.threads", "0");
        // Together these names are longer than a path may be.
        const std::string name(250, 'x');
        int depth = 0;
        while (mkdir(name.c_str(), 0755) == 0 && chdir(name.c_str()) == 0)
            depth++;
        tell(to_string(depth));
        expect_system(chdir(job.directory().c_str()) == 0, "chdir");
        write_file("threads/cgroup.freeze", "1");
    });
    CHECK(builder.line() == "32");
    CHECK(job.pids() == Pids{builder.pid()});
    CHECK(job.sample().at(CGP_STAT_PIDS) == 1);
    CHECK(job.destroy().verdict == "ok");
    CHECK(box.area.content().empty());
}

TEST_CASE("a job whose user has enabled controllers still takes processes", "[delegation]") {
    const Sandbox box;
    const Job job = box.root.create("job", memory_limit("32M"));
    delegate(job);
    REQUIRE(as_user(job, [] { users_root().create("part"); }).finish() == silence);
    CHECK(job.run("anon 48M") == "signal 9");
}
