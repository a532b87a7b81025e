// libFuzzer's entry points. $CGP_FUZZ_TARGET names the target; without it they are listed.
#include "base/text.hpp"
#include "common/handles.hpp"
#include "model/error.hpp"
#include "targets.hpp"

#include <boost/filesystem/operations.hpp>

#include <cstdio>
#include <cstdlib>
#include <fstream>

namespace fuzz {
namespace {

Target chosen;

} // namespace

void require(bool holds) {
    if (!holds)
        std::abort();
}

void write_file(const std::string &path, std::string_view content) {
    require(static_cast<bool>(std::ofstream(path, std::ios::binary) << content));
}

void write_tree(const std::vector<std::string> &names, std::string_view contents) {
    for (const std::string &name : names) {
        const boost::filesystem::path path = "root/" + name;
        if (!boost::filesystem::exists(path))
            boost::filesystem::create_directories(path.parent_path());
        write_file(path.string(), cgp::take_until(contents, '\f'));
    }
}

std::string file_holding(std::string_view content) {
    write_file("input", content);
    return "./input";
}

} // namespace fuzz

extern "C" int LLVMFuzzerInitialize(int * /*argc*/, char *** /*argv*/) {
    const char *name = std::getenv("CGP_FUZZ_TARGET");
    for (const auto &targets :
         {fuzz::core_targets(), fuzz::file_targets(), fuzz::adapter_targets(),
          fuzz::record_targets(), fuzz::gridengine_targets(), fuzz::gpu_targets()}) {
        for (const fuzz::Target &target : targets) {
            if (name == nullptr) {
                std::puts(std::string(target.name).c_str());
            } else if (target.name == name) {
                fuzz::chosen = target;
                target.run(target.seed); // a seed that is refused ends the run
                fuzz::write_file("corpus/seed", target.seed);
                return 0;
            }
        }
    }
    std::exit(name == nullptr ? 0 : 2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    // Any other exception is a finding.
    try {
        fuzz::chosen.run({reinterpret_cast<const char *>(data), size});
    } catch (const cgp::Error &error) {
        fuzz::require(*error.what() != '\0');
    }
    return 0;
}
