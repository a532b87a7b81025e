// I/O limits, and I/O statistics against known loads.
#include "kernel.hpp"

namespace {

// Two RAM disks of 32 MiB, and what a test stacks on them.
class RamDisks {
public:
    RamDisks() {
        require_guest();
        shell("modprobe brd rd_nr=2 rd_size=32768 max_part=4");
    }
    ~RamDisks() {
        const Finally remove([&] { shell(undo_ + "rmmod brd"); });
    }
    RamDisks(const RamDisks &) = delete;
    RamDisks &operator=(const RamDisks &) = delete;

    // These return the new device.
    std::string mapped(const std::string &name, const std::string &target) {
        shell("modprobe dm-mod && dmsetup create --noudevsync " + name + " --table '0 32768 " +
              target + "' && dmsetup mknodes " + name);
        undo_ = "dmsetup remove --noudevsync " + name + "; dmsetup mknodes; " + undo_;
        return "/dev/mapper/" + name;
    }
    std::string array(const std::string &level) {
        shell("modprobe md-" + level + " && echo md9 >/sys/module/md_mod/parameters/new_array && " +
              "cd /sys/block/md9/md && echo none >metadata_version && echo " + level +
              " >level && echo 2 >raid_disks && echo 65536 >chunk_size && for n in 0 1; do "
              "cat /sys/block/ram$n/dev >new_dev && echo 16384 >dev-ram$n/size && "
              "echo $n >dev-ram$n/slot || exit; done && echo 16384 >component_size && echo none "
              ">resync_start && "
              "echo active >array_state");
        undo_ = "echo clear >/sys/block/md9/md/array_state; " + undo_;
        return "/dev/md9";
    }
    std::string loop(const std::string &file) {
        std::string device = shell("modprobe loop && losetup --direct-io=on -f --show " + file);
        undo_ = "losetup -d " + device + "; " + undo_;
        return device;
    }

private:
    std::string undo_;
};

std::string stack(RamDisks &disks, const std::string &kind) {
    if (kind == "disk")
        return "/dev/ram0";
    if (kind.starts_with("raid"))
        return disks.array(kind);
    if (kind == "loop")
        return disks.loop("/dev/ram0");
    if (shell("command -v dmsetup || true").empty())
        SKIP("the guest has no dmsetup");
    if (kind == "volume on a partition") {
        shell("addpart /dev/ram0 1 2048 40000");
        return disks.mapped("top", "linear /dev/ram0p1 0");
    }
    if (kind == "volume on a loop")
        return disks.mapped("top", "linear " + disks.loop("/dev/ram0") + " 0");
    const std::string crypt = disks.mapped("crypt", "crypt cipher_null-ecb - 0 /dev/ram0 0");
    return disks.mapped("top", "linear " + crypt + " 0");
}

void read_directly(const Job &job, const std::string &device) {
    REQUIRE(job.spawn({"/bin/dd", "if=" + device, "of=/dev/null", "iflag=direct", "bs=1M",
                       "count=8", "status=none"},
                      options<cgp_spawn_options>())
                .finish() == silence);
}

// So that a job's count holds nothing but its load.
void cache_programs(const Job &root) {
    const Job job = root.create("warm");
    job.run("say hello");
    read_directly(job, "/dev/vdb");
}

// v1 may leave a figure out.
bool is_true(const Sample &sample, uint32_t key, Between load) {
    if (!sample.has(key))
        return !on_v2();
    UNSCOPED_INFO(cgp_stat_name(key) << " is " << sample.at(key));
    return load == sample.at(key);
}

} // namespace

TEST_CASE("I/O counts once through every kind of stacked device", "[io]") {
    const std::string kind = GENERATE("disk", "loop", "raid0", "raid1", "volume on a partition",
                                      "volume on a loop", "volume on crypt", "raid5");
    CAPTURE(kind);
    RamDisks disks;
    const std::string device = stack(disks, kind);
    const Sandbox box;
    cache_programs(box.root);
    const Job job = box.root.create("job");
    REQUIRE(job.run("direct " + device + " 4M") == silence);
    read_directly(job, device);
    const Sample sample = job.sample();
    INFO((on_v2() ? job.read(CGP_CONTROLLER_IO, "io.stat") : ""));
    CHECK(is_true(sample, CGP_STAT_IO_WRITE_BYTES, {4 * MiB, 4 * MiB + 256 * KiB}));
    if (kind == "raid5" && !linux_at_least(6, 1))
        SKIP("Linux 5.10 itself counts more reads on a RAID 5 device than were made");
    CHECK(is_true(sample, CGP_STAT_IO_READ_BYTES, {8 * MiB, 8 * MiB + 256 * KiB}));
    CHECK(is_true(sample, CGP_STAT_IO_READS, {8, 300}));
}

TEST_CASE("write-back and a removed step's I/O are counted, or the figure is absent", "[io]") {
    const Sandbox box;
    const ScratchFile file;
    cache_programs(box.root);
    const Job job = box.root.create("job");
    const Job step = job.create("step");
    read_directly(step, "/dev/vdb");
    step.spawn({"/bin/dd", "if=/dev/zero", "of=" + file.path(), "bs=1M", "count=4", "status=none"},
               options<cgp_spawn_options>())
        .finish();
    shell("sync -f /scratch");
    const Between read{8 * MiB, 9 * MiB};
    CHECK(is_true(job.sample(), CGP_STAT_IO_READ_BYTES, read));
    CHECK(is_true(job.sample(), CGP_STAT_IO_WRITE_BYTES, {4 * MiB, 5 * MiB}));
    step.destroy();
    CHECK(is_true(job.sample(), CGP_STAT_IO_READ_BYTES, read));
}

TEST_CASE("I/O rates slow a job down, and its I/O is counted", "[io]") {
    const Disk disk;
    const Sandbox box;
    const auto throttled = [&](uint32_t key, const char *rate, const std::string &actions) {
        CAPTURE(cgp_limit_name(key));
        const Job job = box.root.create(cgp_limit_name(key), {{key, rate, disk.qualifier()}});
        CHECK(job.limits().at(key, disk.qualifier()) == std::stoull(rate));
        shell("blockdev --flushbufs " + disk.path());
        CHECK(seconds_taken([&] { CHECK(job.run(actions) == silence); }) > 0.7);
        Sample sample = job.sample();
        CHECK(job.limit({{key, "max", disk.qualifier()}}) == CGP_OK);
        CHECK_FALSE(job.limits().has(key, disk.qualifier()));
        return sample;
    };
    const std::string write = "direct " + disk.path() + " 4M";
    const Sample written = throttled(CGP_LIMIT_IO_WRITE_BPS, "4000000", write);
    CHECK(written.at(CGP_STAT_IO_WRITE_BYTES) == Between{4 * MiB, (on_v2() ? 5 : 7) * MiB});
    CHECK(throttled(CGP_LIMIT_IO_WRITE_IOPS, "3", write).at(CGP_STAT_IO_WRITES) >= 4);
    const std::string read = "read " + disk.path();
    const Sample taken = throttled(CGP_LIMIT_IO_READ_BPS, "16000000", read);
    CHECK(taken.at(CGP_STAT_IO_READ_BYTES) == Between{16 * MiB, (on_v2() ? 17 : 24) * MiB});
    // On v1, Linux 6.1 counts only what a rate applies to.
    CHECK(taken.quality(CGP_STAT_IO_READ_BYTES) ==
          (on_v2() || !linux_at_least(6, 1) ? "exact" : "estimated"));
    // New kernels read more than 1 MiB at a time.
    CHECK(throttled(CGP_LIMIT_IO_READ_IOPS, "12", read).at(CGP_STAT_IO_READS) >= 12);
}

TEST_CASE("a job's I/O rate holds for its steps, old and new", "[io]") {
    const Disk disk;
    const Sandbox box;
    const Job job = box.root.create("job");
    const Job old = job.create("old");
    const auto rate = [&](const char *text) {
        return Limits{{CGP_LIMIT_IO_WRITE_BPS, text, disk.qualifier()}};
    };
    REQUIRE(job.limit(rate("2M")) == CGP_OK);
    for (const Job &step : {old, job.create("new"), job.create("greedy", rate("1G"))})
        CHECK(seconds_taken([&] { step.run("direct " + disk.path() + " 2M"); }) > 0.7);
    REQUIRE(job.limit(rate("max")) == CGP_OK);
    CHECK_FALSE(old.limits().has(CGP_LIMIT_IO_WRITE_BPS, disk.qualifier()));
}

// Emulated disks are not contested enough to show shares, so this stops at the scheduler's file.
TEST_CASE("an I/O weight is taken only where a disk acts on it", "[io]") {
    const Sandbox box;
    const Limits weight{{CGP_LIMIT_IO_WEIGHT, "300"}};
    shell("modprobe bfq");
    const Result refused = box.root.try_create("job", weight);
    CHECK(refused == CGP_E_UNSUPPORTED);
    CHECK(refused.says("queue/scheduler"));

    if (on_v2()) {
        const std::string disk = read_file("/sys/block/vdb/dev");
        write_file("/sys/fs/cgroup/io.cost.qos", disk + " enable=1");
        const Finally off([&] { write_file("/sys/fs/cgroup/io.cost.qos", disk + " enable=0"); });
        CHECK(
            box.root.create("cost", weight).read(CGP_CONTROLLER_IO, "io.weight").ends_with("300"));
    }

    write_file("/sys/block/vdb/queue/scheduler", "bfq");
    const Finally restore([] { write_file("/sys/block/vdb/queue/scheduler", "none"); });
    const Job job = box.root.create("job", weight);
    CHECK(job.limits().at(CGP_LIMIT_IO_WEIGHT) == 300);
    const char *file = on_v2() ? "io.bfq.weight" : "blkio.bfq.weight";
    CHECK(job.read(CGP_CONTROLLER_IO, file).ends_with("300"));
    REQUIRE(job.limit({{CGP_LIMIT_IO_WEIGHT, "max"}}) == CGP_OK);
    CHECK(job.read(CGP_CONTROLLER_IO, file).ends_with("100"));
    CHECK(job.limit({{CGP_LIMIT_IO_WEIGHT, "10000"}}) == CGP_OK);
}
