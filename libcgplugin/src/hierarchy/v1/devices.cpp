// The kernel's manual: Documentation/admin-guide/cgroup-v1/devices.rst.
#include "hierarchy/v1/v1.hpp"
#include "hierarchy/xattr.hpp"
#include "host/system.hpp"
#include "model/controllers.hpp"
#include "model/device_list.hpp"

#include <algorithm>
#include <cerrno>

namespace cgp::v1 {
namespace {

using Rules = std::vector<DeviceRule>;

// The kernel does not list the exceptions to default-allow, so they are kept beside it.
constexpr const char *denials_xattr = "denials";

DeviceList read_list(const Dir &dir, const char *file) {
    return parse_device_list(dir.try_read_list(file).value_or("a"));
}

void remember(const Dir &dir, const Rules &denials) {
    std::string text;
    for (const DeviceRule &rule : denials)
        text += rule.str() + "\n";
    if (const int failure = write_xattr(dir, denials_xattr, text))
        throw os_error(failure, "cannot record a device policy", dir.path());
}

void deny(const Dir &dir, const Rules &rules) {
    for (const DeviceRule &rule : rules)
        dir.write("devices.deny", rule.str());
}

// Returns the access that the kernel kept back because an ancestor denies it.
Rules allow(const Dir &dir, const Rules &rules) {
    Rules kept_back;
    for (const DeviceRule &rule : rules) {
        if (dir.try_write("devices.allow", rule.str()) == 0)
            continue;
        for (const uint32_t access : each_bit(rule.access)) {
            const DeviceRule part{rule.type, rule.major, rule.minor, access};
            const int failure = dir.try_write("devices.allow", part.str());
            if (failure == EPERM)
                kept_back.push_back(part);
            else if (failure != 0)
                throw dir.write_error(failure, "devices.allow", part.str());
        }
    }
    return kept_back;
}

void set_default(const Dir &dir, bool allow_by_default) {
    const char *file = allow_by_default ? "devices.allow" : "devices.deny";
    const int failure = dir.try_write(file, "a");
    if (failure == EINVAL)
        throw dir.write_error(failure, file, "a")
            .explained(CGP_E_BUSY, "cgroup v1 cannot change a group's device default once it has "
                                   "children: set the policy before making them");
    if (failure != 0)
        throw dir.write_error(failure, file, "a");
}

// Both updates tighten first, so that nothing opens that neither policy allows.
void update_denials(const Dir &dir, const Rules &wanted) {
    const Rules old = parse_device_list(read_xattr(dir, denials_xattr).value_or("")).exceptions;
    const Rules stale = difference(old, wanted);
    Rules both = wanted;
    both.insert(both.end(), stale.begin(), stale.end());
    remember(dir, both);
    deny(dir, wanted);
    if (stale.empty())
        return;
    allow(dir, stale);
    remember(dir, wanted);
}

void update_allowances(const Dir &dir, const Rules &old, const Rules &wanted) {
    deny(dir, difference(old, wanted));
    // An ancestor's denial of one device is as it should be. In a wildcard it loses the rest too.
    for (const DeviceRule &rule : allow(dir, difference(wanted, old)))
        if (rule.major == DeviceRule::any || rule.minor == DeviceRule::any)
            throw dir.write_error(EPERM, "devices.allow", rule.str())
                .explained(CGP_E_UNSUPPORTED,
                           "cgroup v1 refuses a wildcard that an ancestor denies part of: name the "
                           "devices, or use default-allow");
}

bool has_holes(const DevicePolicy &policy) {
    return std::any_of(policy.exceptions().begin(), policy.exceptions().end(),
                       [](const auto &exception) { return !exception.holes.empty(); });
}

class DevicesController final : public Devices {
public:
    Policy policy(const Dir &dir) const override {
        return read_list(dir, "devices.list").allow_by_default ? Policy::default_allow
                                                               : Policy::restricts;
    }

    Rules allowed(const Dir &dir) const override {
        return read_list(dir, "devices.list").exceptions;
    }

    void apply(const Dir &dir, const DevicePolicy &policy, const Options &options) const override {
        const DeviceList parent = read_list(dir, "../devices.list");
        const DeviceList current = read_list(dir, "devices.list");
        // With children, a default-deny policy must stay in that form, holes or not.
        const bool must_deny =
            !policy.allow_by_default() && !current.allow_by_default && dir.has_children();
        const bool spelled = has_holes(policy) || !parent.allow_by_default;
        DeviceList wanted = flatten(policy, parent.allow_by_default && !must_deny,
                                    spelled ? registered_devices() : Rules());
        if (!parent.allow_by_default)
            wanted.exceptions = intersect(wanted.exceptions, parent.exceptions);

        if (wanted.allow_by_default && current.allow_by_default) {
            update_denials(dir, wanted.exceptions);
        } else if (wanted.allow_by_default) {
            // Everything is open between the new default and its exceptions.
            options.while_frozen([&](bool frozen) {
                if (!frozen && !wanted.exceptions.empty())
                    throw Error(
                        CGP_E_BUSY,
                        "cgroup v1 opens every device for a moment to make this change, and "
                        "the group's processes cannot be frozen meanwhile",
                        {.advice = "set the policy before they start, or use the freezer",
                         .path = dir.path()});
                set_default(dir, true);
                try {
                    remember(dir, wanted.exceptions);
                    deny(dir, wanted.exceptions);
                } catch (...) {
                    dir.try_write("devices.deny", "a");
                    throw;
                }
            });
        } else if (current.allow_by_default) {
            // Here everything is closed in between.
            options.while_frozen([&](bool /*frozen*/) {
                set_default(dir, false);
                update_allowances(dir, {}, wanted.exceptions);
            });
        } else {
            update_allowances(dir, current.exceptions, wanted.exceptions);
        }
    }
};

const DevicesController controller;

} // namespace

const Devices &devices = controller;

} // namespace cgp::v1
