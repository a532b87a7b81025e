// The drivers on prepared answers: the forms and faults that a small real cluster does not show.
#include "catch.hpp"
#include "mcfloat/drivers/driver.hpp"

#include <map>

using namespace mcfloat;

namespace {

struct Cluster {
    Config config;
    std::map<std::string, std::string> answers; // by program; scontrol's by its last word
    std::vector<std::string> changes;

    std::unique_ptr<Driver> driver() {
        const Runner run = [this](const Command &command) {
            if (command[0] != "qmgr" && command[1] != "update")
                return answers.at(command[0] == "scontrol" ? command.back() : command[0]);
            changes.push_back(command[2] + (command.size() > 3 ? " " + command[3] : ""));
            return std::string();
        };
        return (config.scheduler == Scheduler::slurm ? make_slurm_driver : make_pbs_driver)(config,
                                                                                            run);
    }

    // For each node: slots, free slots, single-core jobs, multicore jobs.
    std::string summary(bool with_jobs = true) {
        const Snapshot snapshot = driver()->read_snapshot();
        std::string text = std::to_string(snapshot.waiting_jobs) + " waiting";
        for (const Node &node : snapshot.candidates) {
            text += "; " + node.name;
            for (const int64_t count : {node.slots, node.free, with_jobs ? node.single_jobs : 0,
                                        with_jobs ? node.multicore_jobs : 0})
                text += " " + std::to_string(count);
            text += std::string(node.dedicated ? " dedicated" : "") + (node.torn ? " torn" : "") +
                    (node.offline ? " offline" : "");
        }
        return text;
    }

    void replace(const std::string &answer, const std::string &from, const std::string &to) {
        std::string &text = answers.at(answer);
        text.replace(text.find(from), from.size(), to);
    }
};

Cluster slurm() {
    return {{.multicore_queues = {"atlas", "cms"},
             .single_core_queues = {"score"},
             .candidates = {"n1", "n2", "n3"}},
            {{"partitions", "PartitionName=atlas AllocNodes=ALL Nodes=n[1,3],big TotalNodes=3\n"
                            "PartitionName=cms MaxNodes=UNLIMITED Nodes=n1 TotalNodes=1\n"
                            "PartitionName=score Nodes=n2,old[08-10] TotalNodes=4\n"},
             {"nodes", "NodeName=big CPUAlloc=4 CPUTot=8 State=MIXED\n"
                       "NodeName=n1 CPUAlloc=12 CPUEfctv=14 CPUTot=16 State=MIXED+PLANNED\n"
                       "NodeName=n2 CPUAlloc=2 CPUTot=16 State=MIXED+DRAIN Reason=two\nlines\n"
                       "NodeName=n3 CPUAlloc=0 CPUTot=8 State=IDLE+CLOUD+POWERED_DOWN\n"
                       "NodeName=old08 CPUAlloc=0 CPUTot=8 State=DOWN\n"
                       "NodeName=old09 CPUAlloc=0 CPUTot=8 State=IDLE*\n"
                       "NodeName=old10 CPUAlloc=0 CPUTot=8 State=IDLE\n"},
             {"squeue", "ST|PARTITION|CPUS|NODELIST|REASON\n"
                        "PD|score|1||Priority\nPD|other,cms|8||Resources\n"
                        "PD|atlas|8||QOSMaxJobsPerUserLimit\nPD|atlas|8||BadConstraints\n"
                        "PD|atlas|8||launch failed requeued held\n"
                        "PD|atlas|8||ReqNodeNotAvail, UnavailableNodes:n2\n"
                        "R|atlas|8|n1|None\nR|cms|8|big,n1|None\nR|score|2|n2|None\n"}}};
}

Cluster pbs(Scheduler scheduler, const std::string &nodes) {
    return {{.scheduler = scheduler, .multicore_queues = {"mcore"}, .candidates = {"a", "b"}},
            {{"pbsnodes", nodes},
             {"qstat", "Queue: mcore\n    queue_type = Execution\n"
                       "    state_count = Transit:0 Queued:1 Held:4 Waiting:0 Running:9 Exiting:0 "
                       "Begun\n\t:1 \n    started = True\n\n"},
             {"qselect", "7[2].srv\n7[3].srv\n8.srv\n"}}};
}

Cluster torque() {
    return pbs(Scheduler::torque,
               "b\n     state = free\n     np = 16\n     properties = mc,mcx\n"
               "     jobs = 0-3,6,9-11/7[1].srv,4/8.srv\n     note = two\nlines\n\n"
               "a\n     state = offline,job-exclusive\n     np = 3\n     properties = mcx\n"
               "     jobs = 0/1.srv, 1/2.srv, 2/1.srv\n\n");
}

Cluster openpbs() {
    return pbs(Scheduler::openpbs,
               "a\n     state = job-exclusive\n     jobs = 1.srv/0, 1.srv/1, 2[4].srv/2\n"
               "     resources_available.mcfloat = sc,mc\n     resources_available.ncpus = 8\n"
               "     resources_assigned.ncpus = 3\n\n"
               "b\n     state = state-unknown,down\n     resources_available.mcfloat = sc\n\n");
}

} // namespace

TEST_CASE("Slurm's answers become a snapshot") {
    CHECK(slurm().summary() == "2 waiting; n1 14 2 0 2 dedicated; n2 16 14 1 0 offline; "
                               "n3 8 8 0 0 dedicated torn");
}

TEST_CASE("a partition may hold nodes that Slurm does not show") {
    Cluster cluster = slurm();
    cluster.replace("partitions", "old[08-10] TotalNodes=4", "old[08-10],future TotalNodes=5");
    CHECK(cluster.summary() == slurm().summary());
}

TEST_CASE("Torque's old and new job lists become a snapshot") {
    CHECK(torque().summary() == "1 waiting; a 3 0 1 1 torn offline; b 16 7 1 1 dedicated");
}

TEST_CASE("OpenPBS's answers become a snapshot") {
    CHECK(openpbs().summary() == "3 waiting; a 8 0 1 1 torn; b 0 0 0 0 offline");
}

TEST_CASE("a count that qstat folds over two lines is read whole") {
    Cluster cluster = torque();
    cluster.replace("qstat", "Queued:1", "Queued:1\n\t23");
    CHECK_THAT(cluster.summary(), StartsWith("123 waiting"));
}

TEST_CASE("a Slurm node joins its new partitions before it leaves the old, and others stay") {
    Cluster cluster = slurm();
    cluster.driver()->apply({{"n2"}, {"n3"}});
    CHECK(cluster.changes == std::vector<std::string>{"PartitionName=atlas Nodes=big,n[1-3]",
                                                      "PartitionName=cms Nodes=n[1-2]",
                                                      "PartitionName=score Nodes=n[3],old[08-10]",
                                                      "PartitionName=atlas Nodes=big,n[1]"});
}

TEST_CASE("PBS is told only the label changes that are needed") {
    Cluster cluster = openpbs();
    const auto driver = cluster.driver();
    driver->read_nodes();
    driver->apply({{"a", "b"}, {}});
    CHECK(cluster.changes ==
          std::vector<std::string>{"set node b resources_available.mcfloat += mc",
                                   "set node a,b resources_available.mcfloat -= sc"});
}

TEST_CASE("an answer cut at any byte is refused, or gives the same pools, slots and demand") {
    for (Cluster whole : {slurm(), torque(), openpbs()}) {
        const std::string expected = whole.summary(false);
        for (const auto &[name, text] : whole.answers) {
            // A list of ids has nothing to check it against; qstat's count is its floor.
            for (size_t size = 0; size < text.size() && name != "qselect"; ++size) {
                Cluster cut = whole;
                cut.answers[name].resize(size);
                try {
                    // The run refuses a snapshot that lacks a candidate.
                    if (cut.driver()->read_snapshot().candidates.size() ==
                        cut.config.candidates.size())
                        CHECK(cut.summary(false) == expected);
                } catch (const std::runtime_error &error) {
                    CHECK_THAT(error.what(), ContainsSubstring("cut short"));
                }
            }
        }
    }
}

TEST_CASE("an answer that makes no sense is refused with the cause") {
    const auto refused = [](Cluster cluster, const char *answer, const char *from, const char *to,
                            const char *cause) {
        cluster.replace(answer, from, to);
        CHECK_THROWS_WITH(cluster.summary(), ContainsSubstring(cause));
    };
    refused(slurm(), "partitions", "TotalNodes=3", "TotalNodes=4", "does not match");
    refused(slurm(), "partitions", "n[1,3]", "n[1,3", "cannot be expanded");
    refused(slurm(), "partitions", "=cms", "=CMS", "no partition cms");
    refused(slurm(), "nodes", "CPUAlloc=12", "CPUAlloc=-1", "line 2");
    refused(slurm(), "squeue", "R|atlas|8|", "R|atlas|", "five fields");
    refused(torque(), "pbsnodes", "np = 16", "np = many", "'many' for a number");
    refused(torque(), "pbsnodes", "4/8.srv", "4", "slots without a job");
    refused(torque(), "qstat", "Execution", "Route", "routing queue");
    refused(openpbs(), "qselect", "8.srv", "oops", "job number");
}
