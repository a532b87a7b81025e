// The results of a simulation, for people and for programs.
#pragma once

#include "mcfloat/simulate/engine.hpp"

namespace mcfloat::sim {

const char *title_of(Strategy strategy);
std::string describe_setup(const Setup &setup);

std::string report_text(const Setup &setup, const std::vector<Result> &results);
std::string report_json(const Setup &setup, const std::vector<Result> &results);
std::string chart_svg(const Setup &setup, const std::vector<Result> &results);

} // namespace mcfloat::sim
