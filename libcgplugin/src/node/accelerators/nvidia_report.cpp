#include "node/accelerators/nvidia_report.hpp"

#include "base/text.hpp"
#include "host/sysroot.hpp"
#include "model/error.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cgp {
namespace {

constexpr size_t none = std::string_view::npos;

struct Element {
    std::string_view attributes;
    std::string_view content;
};

// Not an XML parser: the report holds the names of users' processes, and the tool's warnings may
// surround it. Neither need be well formed.
std::vector<Element> elements(std::string_view xml, std::string_view name) {
    const std::string opening = fmt::format("<{}", name);
    const std::string closing = fmt::format("</{}>", name);
    std::vector<Element> found;
    for (size_t at = xml.find(opening); at != none; at = xml.find(opening, at)) {
        at += opening.size();
        if (!xml.substr(at).starts_with('>') && !xml.substr(at).starts_with(' '))
            continue;
        const size_t start = xml.find('>', at);
        const size_t end = xml.find(closing, start);
        if (end == none)
            break;
        found.push_back({xml.substr(at, start - at), xml.substr(start + 1, end - start - 1)});
        at = end;
    }
    return found;
}

std::string_view content(std::string_view xml, std::string_view name) {
    const auto found = elements(xml, name);
    return found.empty() ? "" : trim(found.front().content);
}

Error unreadable(const std::string &why) {
    return {CGP_E_SYSTEM, "cannot read the report of nvidia-smi: " + why,
            "run nvidia-smi -q -x by hand, and check the driver"};
}

// A UUID ends up in a list in the job's environment. Drivers before 470 put slashes in MIG's.
std::string checked_uuid(std::string_view text, std::string_view prefix) {
    const bool plain = std::all_of(text.begin(), text.end(), [](char c) {
        return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
               c == '-' || c == '/';
    });
    return std::string(plain && text.starts_with(prefix) && text.size() <= 128 ? text : "");
}

NvidiaGpu parse_gpu(const Element &element) {
    const std::string_view xml = element.content.substr(0, element.content.find("<processes>"));
    NvidiaGpu gpu{.address = pci_address(content(xml, "pci_bus_id")),
                  .uuid = checked_uuid(content(xml, "uuid"), "GPU-"),
                  .mig = lowercase(content(xml, "current_mig")) == "enabled"};
    if (const auto quoted = split(element.attributes, "\"'");
        gpu.address.empty() && quoted.size() > 1)
        gpu.address = pci_address(quoted[1]);
    if (const auto minor = parse_number(content(xml, "minor_number")); minor && *minor < 255)
        gpu.minor = static_cast<uint32_t>(*minor);
    for (const Element &device : elements(xml, "mig_device")) {
        const auto index = parse_number(content(device.content, "index"));
        const auto instance = parse_number(content(device.content, "gpu_instance_id"));
        const auto compute = parse_number(content(device.content, "compute_instance_id"));
        if (!index || !instance || !compute)
            throw unreadable(fmt::format("a MIG device of {} lacks its ids", gpu.address));
        gpu.instances[*instance].push_back({*index, *compute});
    }
    return gpu;
}

} // namespace

std::vector<NvidiaGpu> parse_nvidia_report(std::string_view xml) {
    if (xml.find("</nvidia_smi_log>") == none)
        throw unreadable(fmt::format("it is cut short or no XML: {}", quote(trim(xml))));
    std::vector<NvidiaGpu> gpus;
    for (const Element &element : elements(xml, "gpu"))
        gpus.push_back(parse_gpu(element));
    const auto attached = parse_number(content(xml, "attached_gpus"));
    if (attached && *attached != gpus.size())
        throw unreadable(fmt::format("it counts {} GPUs and describes {}", *attached, gpus.size()));
    return gpus;
}

NvidiaGpu parse_nvidia_report(std::string_view xml, std::string_view address) {
    for (const Element &element : elements(xml, "gpu"))
        if (NvidiaGpu gpu = parse_gpu(element); gpu.address == address && gpu.minor)
            return gpu;
    throw unreadable(fmt::format("it does not describe the GPU at {}", address));
}

// GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-5d5b...)
//   MIG 3g.20gb     Device  0: (UUID: MIG-c7384736-...)
std::string mig_uuid(std::string_view listing, std::string_view gpu_uuid, uint64_t index) {
    bool inside = false;
    for (const auto line : split(listing, "\r\n")) {
        const auto words = split(line, " \t():");
        const size_t count = words.size();
        if (count < 4 || words[count - 2] != "UUID")
            continue;
        if (words[0] == "GPU")
            inside = words.back() == gpu_uuid;
        else if (inside && words[count - 4] == "Device" && parse_number(words[count - 3]) == index)
            return checked_uuid(words.back(), "MIG-");
    }
    return "";
}

} // namespace cgp
