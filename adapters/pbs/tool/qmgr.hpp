// PBS's own administration command.
#pragma once

#include <string>
#include <string_view>

namespace pbs {

class Qmgr {
public:
    // Empty `program`: PBS_EXEC/bin/qmgr by pbs.conf, else qmgr on the PATH.
    Qmgr(std::string program, bool dry_run);

    // These throw adapter::Failure with what qmgr said.
    std::string ask(const std::string &command) const { return run(command, ""); }
    // Prints the command, and runs it unless this is a dry run. `input` is for the file "-".
    void change(const std::string &command, std::string_view input = "") const;

private:
    std::string run(const std::string &command, std::string_view input) const;

    std::string program_;
    bool dry_run_;
};

} // namespace pbs
