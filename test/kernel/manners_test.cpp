// The library as a guest in somebody else's daemon.
#include "kernel.hpp"
#include "machine.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/time.h>

namespace {

// Most of the header in one go. `midway` runs while every kind of handle is open.
void supervise_job(const cgp_context_options &settings, const std::function<void()> &midway) {
    const Job job = Context(settings).root().create("job", memory_limit("32M"),
                                                    Policy(CGP_DEVICES_ALLOW, {"deny c 1:5"}));
    const auto entry = make<adapter::Entry>(cgp_entry_open, job);
    const auto watch = make<adapter::Watch>(cgp_watch_new);
    call(cgp_watch_add, watch.get(), job, 1, nullptr);
    job.sample();
    job.sample();
    job.try_create("..");
    midway();
    job.destroy();
}

std::string traits() {
    std::string text = shell("grep -E '^(Threads|SigBlk|SigIgn|SigCgt|Umask)' /proc/" +
                             to_string(getpid()) + "/status");
    for (char **variable = environ; *variable != nullptr; variable++)
        text += *variable;
    return text + read_file("/proc/self/limits") + read_file("/proc/self/cgroup");
}

} // namespace

TEST_CASE("the host's threads, signals, limits and output are left alone", "[manners]") {
    const Sandbox box;
    CHECK(in_child([&] {
              const std::string before = traits();
              supervise_job(box.settings, [&] { expect(traits() == before, traits()); });
          }) == silence);
}

TEST_CASE("no descriptor reaches a job, or stays open", "[manners]") {
    const Sandbox box;
    const Job other = box.root.create("other");
    const auto inherited = [&] {
        return other.spawn({"/bin/ls", "/proc/self/fd"}, options<cgp_spawn_options>()).finish();
    };
    const std::string baseline = inherited();
    const int before = open_descriptors();
    supervise_job(box.settings, [&] { CHECK(inherited() == baseline); });
    CHECK(open_descriptors() == before);
}

TEST_CASE("a daemon without standard descriptors can start a job", "[manners]") {
    const Sandbox box;
    const ScratchFile output;
    CHECK(in_child([&] {
              const int file = open(output.path().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
              for (const int number : {0, 1, 2})
                  close(number);
              const Job job = Context(box.settings).root().create("job", memory_limit("16M"));
              auto settings = options<cgp_spawn_options>();
              settings.flags = CGP_SPAWN_STDIO;
              std::fill_n(settings.stdio, 3, file);
              int32_t pid = 0;
              call(cgp_group_spawn, job, argv_of(load_command("say hello")).data(), &settings,
                   &pid);
              expect(eventually([&] { return !alive(pid); }), "the job does not end");
          }) == silence);
    CHECK(read_file(output.path()) == "hello");
}

TEST_CASE("everybody can read all that is made under a strict umask", "[manners]") {
    const Area area;
    const std::string path = area.path() + "/above/root";
    CHECK(in_child([&] {
              umask(0077);
              const Job root = Context(rooted_at(path, CGP_CONTEXT_CREATE)).root();
              const Job job = root.create("job");
              const Process before_the_step = job.hold();
              job.create("step");
              const std::string find = "find /sys/fs/cgroup -type d -path '*" + area.path() + "/*'";
              expect(!shell(find + " -name step").empty(), "nothing is found");
              tell(shell(find + " ! -perm 755 | wc -l"));
              job.destroy();
          }) == "0");
}

TEST_CASE("the host's signals and umask do not disturb the library", "[manners]") {
    const Sandbox box;
    CHECK(in_child([&] {
              struct sigaction action {};
              action.sa_handler = [](int) {};
              sigaction(SIGALRM, &action, nullptr); // without SA_RESTART
              umask(0777);
              const itimerval often{{0, 3000}, {0, 3000}};
              setitimer(ITIMER_REAL, &often, nullptr);
              if (has_btf())
                  call(cgp_context_check_probe, box.context);
              for (int round = 0; round < 5; round++) {
                  const Job job = box.root.create("job", memory_limit("32M"),
                                                  Policy(CGP_DEVICES_ALLOW, {"deny c 1:5"}));
                  int32_t pid = 0;
                  call(cgp_group_spawn, job, argv_of(load_command("pause")).data(), nullptr, &pid);
                  call(cgp_group_freeze, job, 0);
                  struct stat status {};
                  stat(job.directory().c_str(), &status);
                  expect((status.st_mode & 0777U) == 0755, "others cannot read the job's figures");
                  job.destroy(CGP_DESTROY_RECLAIM);
              }
          }) == silence);
}
