#include "hierarchy/removal.hpp"

#include <cerrno>

namespace cgp {

bool remove_cgroup(const Dir &base, const std::string &relative) {
    const int failure = base.try_remove(relative);
    if (failure != 0 && failure != EBUSY && !means_gone(failure))
        throw os_error(failure, "cannot remove a cgroup", join(base.path(), relative));
    return failure != EBUSY;
}

// Most are leaves, so each is listed only after the kernel has refused it.
void remove_descendants(const Dir &top) {
    std::vector<std::string> pending = top.children();
    std::vector<std::string> parents;
    while (!pending.empty()) {
        std::string path = std::move(pending.back());
        pending.pop_back();
        const DirPtr dir = remove_cgroup(top, path) ? nullptr : top.find(path);
        if (!dir)
            continue;
        for (const std::string &name : dir->children())
            pending.push_back(join(path, name));
        parents.push_back(std::move(path));
    }
    for (size_t i = parents.size(); i-- > 0;)
        remove_cgroup(top, parents[i]);
}

} // namespace cgp
