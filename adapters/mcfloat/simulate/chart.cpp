// Four panels over one time axis, with a line for each strategy. No user's text goes into it.
#include "mcfloat/simulate/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace mcfloat::sim {
namespace {

constexpr double page_width = 900, left = 60, right = 875, header = 100;
constexpr double panel_height = 125, panel_pitch = 175;

// Told apart by dashes too, for print and for colour-blind readers.
constexpr const char *strokes[] = {
    R"(stroke="#777777" stroke-dasharray="2 3")", R"(stroke="#009e73" stroke-dasharray="7 3")",
    R"(stroke="#0072b2")", R"(stroke="#d55e00" stroke-dasharray="9 2 2 2")"};

struct Panel {
    const char *title;
    double Sample::*field;
    double factor;
    bool logarithmic;
};

std::string label(double x, double y, std::string_view text, std::string_view attributes = "") {
    return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, attributes, text);
}

std::string rule(double x1, double y1, double x2, double y2,
                 std::string_view stroke = R"(stroke="#e2e2e2")") {
    return fmt::format("<path d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\" {}/>\n", x1, y1, x2, y2, stroke);
}

// 1, 2 or 5 times a power of ten.
double round_step(double at_least) {
    const double power = std::pow(10, std::floor(std::log10(at_least)));
    for (const double multiple : {1, 2, 5})
        if (multiple * power >= at_least)
            return multiple * power;
    return 10 * power;
}

std::vector<double> ticks_up_to(double highest, bool logarithmic) {
    std::vector<double> ticks{0};
    const double step = round_step(highest / 4);
    while (ticks.back() < highest)
        ticks.push_back(logarithmic ? std::pow(10, ticks.size())
                                    : step * static_cast<double>(ticks.size()));
    return ticks;
}

std::string time_axis(int64_t duration, double bottom, bool last) {
    const bool in_days = duration >= 3 * day;
    const double span = static_cast<double>(duration) / static_cast<double>(in_days ? day : hour);
    const double step = round_step(span / 12);
    std::string svg;
    for (int i = 0; i * step <= span; ++i) {
        const double x = left + (right - left) * i * step / span;
        svg += rule(x, bottom - panel_height, x, bottom);
        svg += label(x, bottom + 15, fmt::format("{:g}", i * step), R"(text-anchor="middle")");
    }
    if (last)
        svg += label((left + right) / 2, bottom + 34, in_days ? "days" : "hours",
                     R"(text-anchor="middle")");
    return svg;
}

std::string draw(const Panel &panel, const std::vector<Result> &results, double bottom) {
    double highest = 1;
    for (const Result &result : results)
        for (const Sample &sample : result.samples)
            highest = std::max(highest, sample.*panel.field * panel.factor);
    const std::vector<double> ticks = ticks_up_to(highest, panel.logarithmic);
    const auto y_of = [&](double value) {
        return bottom - panel_height * (panel.logarithmic
                                            ? std::log1p(value) / std::log1p(ticks.back())
                                            : value / ticks.back());
    };

    std::string svg = label(left, bottom - panel_height - 8, panel.title, R"(font-weight="bold")");
    for (const double tick : ticks) {
        svg += rule(left, y_of(tick), right, y_of(tick));
        svg += label(left - 6, y_of(tick) + 4, fmt::format("{:g}", tick), R"(text-anchor="end")");
    }
    for (const Result &result : results) {
        svg += fmt::format(R"(<polyline fill="none" stroke-width="1.6" {} points=")",
                           strokes[static_cast<size_t>(result.strategy)]);
        const double pitch = (right - left) / static_cast<double>(result.samples.size());
        for (size_t i = 0; i < result.samples.size(); ++i)
            svg += fmt::format("{:.1f},{:.1f} ", left + pitch * (static_cast<double>(i) + 0.5),
                               y_of(result.samples[i].*panel.field * panel.factor));
        svg += "\"/>\n";
    }
    return svg;
}

} // namespace

std::string chart_svg(const Setup &setup, const std::vector<Result> &results) {
    const double percent = 100 / static_cast<double>(setup.farm.total_slots());
    const std::vector<Panel> panels = {
        {"Slots running multicore jobs, % of the farm", &Sample::multicore_slots, percent, false},
        {"Multicore jobs waiting (logarithmic)", &Sample::waiting_jobs, 1, true},
        {"Slots idle through draining, % of the farm", &Sample::idle_slots, percent, false},
        {"Dedicated nodes", &Sample::dedicated_nodes, 1, false}};

    std::string svg = fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
        R"(font-family="sans-serif" font-size="12" fill="#222222">)"
        "\n<title>mcfloat simulation</title>\n"
        R"(<rect width="100%" height="100%" fill="white"/>)"
        "\n",
        page_width, header + panel_pitch * static_cast<double>(panels.size()));
    svg += label(left, 22, describe_setup(setup), R"(font-size="14" font-weight="bold")");
    svg += label(left, 41, "Workload: " + setup.workload.description);
    double x = left;
    for (const Result &result : results) {
        const std::string stroke = strokes[static_cast<size_t>(result.strategy)];
        svg += rule(x, 62, x + 36, 62, stroke + R"( stroke-width="2")");
        svg += label(x + 42, 66, title_of(result.strategy));
        x += 140;
    }
    double bottom = header + panel_height;
    for (const Panel &panel : panels) {
        svg += time_axis(setup.workload.duration, bottom, &panel == &panels.back());
        svg += draw(panel, results, bottom);
        bottom += panel_pitch;
    }
    return svg + "</svg>\n";
}

} // namespace mcfloat::sim
