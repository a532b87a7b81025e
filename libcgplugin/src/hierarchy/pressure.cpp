#include "hierarchy/pressure.hpp"

#include <fmt/format.h>

#include <fcntl.h>

namespace cgp {
namespace {

struct PressureFile {
    const char *name;
    uint32_t some_key;
    uint32_t full_key;
};

// In the order of CGP_PRESSURE_*.
constexpr std::array<PressureFile, 3> files{{
    {"memory.pressure", CGP_STAT_MEMORY_PRESSURE_SOME_USEC, CGP_STAT_MEMORY_PRESSURE_FULL_USEC},
    {"cpu.pressure", CGP_STAT_CPU_PRESSURE_SOME_USEC, CGP_STAT_CPU_PRESSURE_FULL_USEC},
    {"io.pressure", CGP_STAT_IO_PRESSURE_SOME_USEC, CGP_STAT_IO_PRESSURE_FULL_USEC},
}};

std::optional<uint64_t> total_of(std::string_view line) {
    return parse_number(assignment(line, "total").value_or(""));
}

} // namespace

std::optional<Pressure> read_pressure(const Dir &dir, uint32_t resource) {
    // The first line is that of "some".
    const std::string text = dir.try_read(files.at(resource).name).value_or("");
    const std::string_view line = std::string_view(text).substr(0, text.find('\n'));
    const std::string_view average = assignment(line, "avg10").value_or("");
    const auto percent = parse_number(average.substr(0, average.find('.')));
    const auto total = total_of(line);
    if (!percent || !total)
        return std::nullopt;
    return Pressure{static_cast<double>(*percent) / 100, *total};
}

void sample_pressure(Source &source, Sample &sample) {
    for (const PressureFile &file : files) {
        if (!sample.wants({file.some_key, file.full_key}))
            continue;
        std::string_view text = source.read(file.name);
        sample.set(file.some_key, total_of(take_until(text, '\n')));
        sample.set(file.full_key, total_of(take_until(text, '\n')));
    }
}

Fd open_pressure_trigger(const Dir &dir, uint32_t resource, bool full, uint32_t stall_usec,
                         uint32_t window_usec) {
    const char *file = files.at(resource).name;
    Fd fd = dir.open_file(file, O_RDWR | O_NONBLOCK);
    const std::string command =
        fmt::format("{} {} {}\n", full ? "full" : "some", stall_usec, window_usec);
    if (const int failure = write_once(fd.get(), command))
        throw dir.write_error(failure, file, command)
            .explained(CGP_E_INVALID,
                       "without CAP_SYS_RESOURCE the window must be a multiple of 2 s");
    return fd;
}

} // namespace cgp
