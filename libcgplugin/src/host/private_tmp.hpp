// The namespaces behind CGP_SPAWN_PRIVATE_TMP.
#pragma once

#include <string>

namespace cgp {

class PrivateTmp {
public:
    // Made before the fork, since the child may not allocate.
    PrivateTmp();
    // Gives the caller an IPC namespace, and an empty /tmp and /dev/shm in a mount namespace.
    // 0 or an errno. Async-signal-safe.
    int enter() const noexcept;

private:
    int enter_user_namespace() const noexcept;

    std::string uid_map_;
    std::string gid_map_;
};

} // namespace cgp
