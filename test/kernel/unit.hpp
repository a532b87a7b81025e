// Units of systemd for one test.
#pragma once

#include "kernel.hpp"

// A unit's name. The unit is stopped at the end.
class Unit {
public:
    explicit Unit(const std::string &type) {
        require_guest();
        static int count = 0;
        name = "cgptest" + to_string(getpid()) + "x" + to_string(++count) + "." + type;
    }
    ~Unit() {
        const Finally stop([&] { shell("systemctl" + manager() + " stop " + name + " || true"); });
    }
    Unit(const Unit &) = delete;
    Unit &operator=(const Unit &) = delete;

    cgp_context_options root(uint32_t flags = 0) const {
        cgp_context_options settings = rooted(CGP_ROOT_UNIT, flags);
        settings.unit = name.c_str();
        return settings;
    }
    std::string property(const std::string &key) const {
        return shell("systemctl" + manager() + " show --value -p " + key + " " + name);
    }
    // Puts the calling process into this scope, without the library.
    void enter(bool delegated, const std::string &slice = "system.slice") const {
        shell("busctl" + manager() +
              " call org.freedesktop.systemd1 /org/freedesktop/systemd1 "
              "org.freedesktop.systemd1.Manager StartTransientUnit 'ssa(sv)a(sa(sv))' " +
              name + " fail 3 Slice s " + slice + " PIDs au 1 " + to_string(getpid()) +
              " Delegate b " + (delegated ? "true" : "false") + " 0");
        expect(eventually([&] { return property("ActiveState") == "active"; }), "no scope");
    }

    void set(const std::string &properties) const {
        shell("systemctl" + manager() + " set-property --runtime " + name + " " + properties);
    }

    std::string name;

private:
    static std::string manager() { return geteuid() == 0 ? "" : " --user"; }
};

// The ordinary user's manager, which runs for as long as this lives.
class UserManager {
public:
    UserManager() { shell("systemctl start " + name); }
    ~UserManager() {
        const Finally stop([&] { shell("systemctl stop " + name); });
    }
    UserManager(const UserManager &) = delete;
    UserManager &operator=(const UserManager &) = delete;

    // For a child, since there is no way back to root.
    static void log_in() {
        become_user(ordinary_user);
        setenv("XDG_RUNTIME_DIR", ("/run/user/" + to_string(ordinary_user)).c_str(), 1);
    }

    const std::string name = "user@" + to_string(ordinary_user) + ".service";
};
