// What only qmaster knows, through Grid Engine's own commands.
#pragma once

#include "settings.hpp"
#include "spool.hpp"

#include <cstdint>
#include <map>

namespace gridengine {

// The standard output of qconf or qstat. A qmaster that is out of reach gets `patience_ms` to
// return.
std::string ask(const std::vector<std::string> &command, uint32_t patience_ms = 0);

// As in sge_conf(5).
using Configuration = std::map<std::string, std::string>;
using Configurations = std::map<std::string, Configuration>; // by host, and `global`
inline constexpr const char *global = "global";
Configurations parse_configurations(const std::string &text);

// As in sge_types(5): 1k is 1000, and 1K is 1024.
double parse_amount(const std::string &resource, const std::string &text);

// A row of complex(5).
struct Complex {
    std::string name, type;
    std::string consumable; // NO, YES for each slot, or JOB
    std::string default_request;
};
std::vector<Complex> parse_complexes(const std::string &text);
// These throw if the cell lacks what the settings name.
Complex memory_complex(const std::vector<Complex> &all, const std::string &name,
                       const Settings &settings);
Complex gpu_complex(const std::vector<Complex> &all, const Settings &settings);

// A running job, as far as it is in this host's queues.
struct Listing {
    std::string name;
    std::string state; // as in qstat(1), such as "r" or "ds"
    uint64_t slots = 0;
    std::map<std::string, std::string> requests; // the hard ones, and the defaults of consumables
};
// Without slots if qstat does not list the job.
Listing parse_listing(std::string xml, const std::string &job);
Listing list_job(const Task &task, const std::string &binaries, uint32_t patience_ms);

} // namespace gridengine
