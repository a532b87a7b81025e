// What Slurm reads before it runs any code of a plugin. Compiled once for each name.
#include <slurm/slurm_version.h>

#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {
extern const char plugin_name[] = "libcgplugin " CGP_VERSION;
extern const char plugin_type[] = "cgroup/" CGP_SLURM_PLUGIN;
extern const uint32_t plugin_version = SLURM_VERSION_NUMBER;
}
#pragma GCC visibility pop
