#include "node/state_file.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "model/names.hpp"
#include "model/size.hpp"

#include <boost/filesystem/operations.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace cgp {
namespace {

namespace fs = boost::filesystem;

constexpr uint64_t version = 1;
constexpr size_t largest_state = 16 * MiB;

const std::string &boot_id() {
    static const std::string id(trim(read_file("/proc/sys/kernel/random/boot_id").value_or("")));
    return id;
}

std::string resolved(const std::string &path) {
    check_component("the file name", last_of(path));
    boost::system::error_code failure;
    const std::string directory(parent_of(path));
    const auto real = fs::canonical(directory.empty() ? "." : directory, failure);
    if (failure)
        throw Error(CGP_E_INVALID, "cannot keep state in this directory",
                    {.advice = "create it first", .path = directory, .number = failure.value()});
    return join(real.string(), last_of(path));
}

void refuse_special_file(const std::string &path) {
    boost::system::error_code unknown;
    if (const auto status = fs::symlink_status(path, unknown);
        fs::exists(status) && !fs::is_regular_file(status))
        throw Error(CGP_E_UNSUPPORTED, "a state file is a link, a directory or a special file",
                    {.advice = "name a plain file", .path = path});
}

} // namespace

// The path is resolved because it names the lock, and because daemons change directory.
StateFile::StateFile(const std::string &path, std::string format)
    : path_(resolved(path)), format_(std::move(format)),
      lock_(path_, std::string(parent_of(path_))) {}

void StateFile::read(const std::function<void(const json::Value &)> &visit) const {
    refuse_special_file(path_);
    const auto text = read_input_if_present(path_, largest_state);
    if (!text)
        return;
    const json::Value file = json::parse(*text, path_, {.max_bytes = largest_state});
    if (const std::string &format = file.at("format").string(); format != format_)
        throw Error(CGP_E_UNSUPPORTED,
                    fmt::format("the file holds {}, not {}", quote(format), format_),
                    {.advice = "name another file", .path = path_});
    if (file.at("boot").string() != boot_id())
        return;
    if (const uint64_t found = file.at("version").unsigned_integer(); found != version)
        throw Error(CGP_E_UNSUPPORTED,
                    fmt::format("the file has version {}, and this release knows version {}", found,
                                version),
                    {.advice = "upgrade libcgplugin, or remove the file", .path = path_});
    for (const json::Value &record : file.at("records").items())
        visit(record);
}

void StateFile::replace(const std::vector<std::string> &records) const {
    const std::string text =
        fmt::format("{{\"format\":\"{}\",\"version\":{},\"boot\":\"{}\",\"records\":[\n{}\n]}}\n",
                    format_, version, boot_id(), fmt::join(records, ",\n"));
    if (text.size() > largest_state)
        throw Error(CGP_E_BUSY, "a state file would grow beyond 16 MiB",
                    {.advice = "release what is no longer needed", .path = path_});
    refuse_special_file(path_);
    // Not durable: what a power cut loses is from another boot by then.
    replace_file(path_, text, {.durable = false, .locked = true});
}

} // namespace cgp
