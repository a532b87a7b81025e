// The file that `run --report` names.
#pragma once

#include "base/fd.hpp"

namespace cli {

// Empties the file if it exists, so that a run which fails early leaves no earlier run's report.
void discard_report(const std::string &path);

class ReportFile {
public:
    // Opened before the command starts, so that hours of work do not end in "no such directory".
    // With an empty path it writes nothing.
    explicit ReportFile(std::string path);
    void write(std::string_view text) const;

private:
    std::string path_;
    cgp::Fd file_;
};

} // namespace cli
