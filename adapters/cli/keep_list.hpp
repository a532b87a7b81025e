// The jobs that `sweep` must spare. Wherever the text leaves doubt, the job is spared.
#pragma once

#include "layout.hpp"

#include <set>

namespace cli {

class KeepList {
public:
    // Names on lines, or between blanks, commas or semicolons; quoted or not.
    void add(std::string_view text);
    bool empty() const { return words_.empty(); }

    // Adds the ids by which this node knows the jobs. Throws for a name that would match none.
    void resolve(const Scheduler &scheduler);
    bool holds(const Job &job) const;

private:
    bool holds_in_pieces(const Job &job) const;

    std::string pieces_; // the whole text, with one blank for each run of separators
    std::set<std::string> words_;
};

} // namespace cli
