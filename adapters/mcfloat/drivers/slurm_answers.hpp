// What scontrol and squeue say.
#pragma once

#include "mcfloat/drivers/answer.hpp"

#include <map>
#include <unordered_map>
#include <unordered_set>

namespace mcfloat::slurm {

using Members = std::unordered_set<std::string>;
using Nodes = std::unordered_map<std::string, Node>;

// The multicore and single-core partitions, each with all its nodes.
std::map<std::string, Members> read_partitions(const Runner &run, const Config &config);

// Every node of the cluster, with its slots and whether it is offline.
Nodes read_nodes(const Runner &run);

// Counts the running jobs into the nodes, and returns the number of multicore jobs that wait.
int64_t read_jobs(const Runner &run, const Config &config, Nodes &nodes);

} // namespace mcfloat::slurm
