// The series that Princeton's Jobstats and its Grafana dashboard query. Their names, labels and
// meanings are those of its two exporters, cgroup_exporter and nvidia_gpu_prometheus_exporter.
#pragma once

#include "reading.hpp"

namespace cli {

// The CGP_STAT_* that the series are made from.
std::vector<uint32_t> jobstats_statistics();
// In Prometheus's text format.
std::string jobstats_series(const std::vector<Reading> &readings);

} // namespace cli
