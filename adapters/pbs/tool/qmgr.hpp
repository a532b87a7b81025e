// PBS's own administration command.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace pbs {

class Qmgr {
public:
    using Attributes = std::map<std::string, std::string>;
    using Objects = std::map<std::string, Attributes>;

    // Empty `program`: PBS_EXEC/bin/qmgr by pbs.conf, else qmgr on the PATH.
    Qmgr(std::string program, bool dry_run);

    // These throw cgp::Error with what qmgr said.
    std::string ask(const std::string &command) const { return run(command, ""); }
    // The answer to `list WHAT`, where each object starts with a line "HEADING NAME".
    Objects list(const std::string &what, std::string_view heading) const;
    // The output of another of PBS's commands, from qmgr's directory.
    std::string run_beside(const std::string &name, const std::string &argument) const;
    // Prints the command, and runs it unless this is a dry run. `input` is for the file "-".
    void change(const std::string &command, std::string_view input = "") const;

private:
    std::string run(const std::string &command, std::string_view input) const;

    std::string program_;
    bool dry_run_;
};

} // namespace pbs
