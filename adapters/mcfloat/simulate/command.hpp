// `mcfloat simulate`
#pragma once

#include "mcfloat/policy.hpp"
#include "mcfloat/simulate/workload.hpp"

namespace mcfloat::sim {

// The default farm has the totals of PIC's in 2014. Its mix of node sizes is made up to fit them.
struct Options {
    std::string candidates = "130x16,22x24";
    std::string others = "71x8,102x12";
    Synthetic synthetic;
    std::string swf_file, svg_file;
    int64_t interval_seconds = 600;
    int64_t static_nodes = -1; // negative: enough for the mean load
    bool json = false;
};

// The report. The chart is written if a file is named.
std::string compare(const Options &options, const Policy &policy);

} // namespace mcfloat::sim
