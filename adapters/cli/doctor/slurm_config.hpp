// The few settings of slurm.conf and cgroup.conf that decide whether jobs are confined.
#pragma once

#include <map>
#include <string>

namespace cli::doctor {

class SlurmFile {
public:
    // Follows Include lines. A file that is missing has no settings.
    explicit SlurmFile(std::string path);

    const std::string &path() const { return path_; }
    bool exists() const { return exists_; }
    // Keys match in any letter case; "" if unset.
    std::string get(const std::string &key) const;
    bool is_yes(const std::string &key) const;

private:
    bool read(const std::string &path, unsigned depth);

    std::string path_;
    std::map<std::string, std::string> settings_;
    unsigned files_ = 0;
    bool exists_;
};

// The slurm.conf that slurmd reads, or would.
std::string slurm_conf_path();
std::string cgroup_conf_path();

} // namespace cli::doctor
