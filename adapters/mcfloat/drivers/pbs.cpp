// OpenPBS and Torque: a node's pool is a label, among others that are not ours.
#include "mcfloat/drivers/pbs_answers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace mcfloat {
namespace {

using Names = std::vector<std::string>;

class PbsDriver : public Driver {
public:
    PbsDriver(const Config &config, Runner run) : config_(config), run_(std::move(run)) {}

    std::vector<Node> read_nodes() override {
        multicore_.holders.clear();
        single_core_.holders.clear();
        std::vector<Node> nodes;
        for (pbs::LabelledNode &entry : pbs::read_nodes(run_, config_)) {
            if (entry.multicore_label)
                multicore_.holders.insert(entry.node.name);
            if (entry.single_core_label)
                single_core_.holders.insert(entry.node.name);
            nodes.push_back(std::move(entry.node));
        }
        return nodes;
    }

    Snapshot read_snapshot() override {
        Snapshot snapshot{0, read_nodes(), 0};
        for (const std::string &queue : config_.multicore_queues)
            snapshot.waiting_jobs += pbs::read_waiting_jobs(run_, config_, queue);
        return snapshot;
    }

    void apply(const Moves &moves) override {
        set(single_core_, true, moves.to_single_core);
        set(multicore_, false, moves.to_single_core);
        set(multicore_, true, moves.to_multicore);
        set(single_core_, false, moves.to_multicore);
    }

private:
    struct Label {
        std::string text;
        std::set<std::string> holders;
    };

    void set(const Label &label, bool wanted, Names names) const {
        // Adding a label twice would make it take two removals.
        std::erase_if(
            names, [&](const std::string &name) { return label.holders.contains(name) == wanted; });
        for (auto next = names.begin(); next != names.end();) {
            // qmgr makes one request per node; short lists keep each command within its timeout.
            std::string list = *next++;
            while (next != names.end() && list.size() < 500)
                list += "," + *next++;
            run_({"qmgr", "-c",
                  fmt::format("set node {} {} {}= {}", list, pbs::label_attribute(config_),
                              wanted ? '+' : '-', label.text)});
        }
    }

    const Config &config_;
    Runner run_;
    Label multicore_{config_.multicore_label, {}};
    Label single_core_{config_.single_core_label, {}};
};

} // namespace

std::unique_ptr<Driver> make_pbs_driver(const Config &config, Runner run) {
    return std::make_unique<PbsDriver>(config, std::move(run));
}

} // namespace mcfloat
