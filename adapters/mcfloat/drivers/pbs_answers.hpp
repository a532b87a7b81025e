// What pbsnodes, qstat and qselect say, in OpenPBS and in Torque.
#pragma once

#include "mcfloat/drivers/answer.hpp"

namespace mcfloat::pbs {

struct LabelledNode {
    Node node;
    bool multicore_label = false;
    bool single_core_label = false;
};

// The node attribute that holds the labels.
std::string label_attribute(const Config &config);

// The candidates, in the order of their names.
std::vector<LabelledNode> read_nodes(const Runner &run, const Config &config);

int64_t read_waiting_jobs(const Runner &run, const Config &config, const std::string &queue);

} // namespace mcfloat::pbs
