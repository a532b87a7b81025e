#include "hierarchy/dir.hpp"

#include "base/text.hpp"
#include "hierarchy/kept_files.hpp"
#include "model/limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <dirent.h>
#include <fcntl.h>
#include <mutex>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace cgp {
namespace {

std::shared_ptr<Dir> open_at(int base, const char *name, std::string path) {
    Fd fd(::openat(base, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const int failure = fd ? 0 : errno;
    if (means_gone(failure) || failure == ENOTDIR)
        return nullptr;
    if (failure != 0)
        throw os_error(failure, "cannot open a cgroup", path);
    return std::make_shared<Dir>(std::move(fd), std::move(path));
}

// The user of a delegated group can nest directories deeper than one path can reach.
size_t piece_end(const std::string &relative) {
    return relative.size() < PATH_MAX ? relative.size() : relative.rfind('/', PATH_MAX - 1);
}

struct stat status_of(const Dir &dir) {
    struct stat status {};
    if (::fstat(dir.fd(), &status) != 0)
        throw os_error(errno, "cannot examine a cgroup", dir.path());
    return status;
}

// A cpuset hierarchy that is mounted with noprefix has "cpus" for "cpuset.cpus". Empty if `file`
// has no such stand-in. Leaves errno as it is.
std::string without_prefix(const Dir &dir, std::string_view file) {
    constexpr std::string_view prefix = "cpuset.";
    if (errno != ENOENT || !last_of(file).starts_with(prefix))
        return "";
    const std::string bare = join(parent_of(file), last_of(file).substr(prefix.size()));
    struct stat status {};
    const bool found =
        ::fstatat(dir.fd(), bare.c_str(), &status, 0) == 0 && S_ISREG(status.st_mode);
    errno = ENOENT;
    return found ? bare : "";
}

} // namespace

int write_control(const Fd &file, std::string_view text) {
    // A write of no bytes never reaches the controller.
    return write_once(file.get(), text.empty() ? "\n" : text);
}

struct Dir::Kept {
    Kept(std::shared_ptr<DescriptorBudget> shared, bool is_v2)
        : budget(std::move(shared)), v2(is_v2) {}
    ~Kept() { budget->release(files.size() + dirs.size()); }
    Kept(const Kept &) = delete;
    Kept &operator=(const Kept &) = delete;

    std::shared_ptr<DescriptorBudget> budget;
    bool v2;
    std::mutex mutex;
    std::map<std::string, Fd, std::less<>> files;
    std::map<std::string, std::pair<DirPtr, uint64_t>> dirs; // with their inodes
    size_t opens_until_pruning = 0;
};

DirPtr Dir::keeping(uint32_t most, bool v2) const {
    const auto dir = open_at(fd(), ".", path_);
    if (!dir)
        throw os_error(ENOENT, "cannot open a cgroup", path_);
    dir->kept_ = std::make_shared<Kept>(std::make_shared<DescriptorBudget>(most), v2);
    return dir;
}

DirPtr Dir::find_kept(const std::string &relative, std::string path) const {
    const std::lock_guard one_thread(kept_->mutex);
    auto &dirs = kept_->dirs;
    if (const auto known = dirs.find(relative); known != dirs.end()) {
        if (inode_of(relative.c_str()) == known->second.second)
            return known->second.first;
        kept_->budget->release(dirs.erase(relative));
    }
    const auto dir = open_at(fd(), relative.c_str(), std::move(path));
    // Nobody asks for those that have been removed.
    if (dir && kept_->opens_until_pruning-- == 0) {
        kept_->budget->release(std::erase_if(dirs, [&](const auto &entry) {
            struct stat status {};
            return ::fstatat(fd(), entry.first.c_str(), &status, 0) != 0 ||
                   status.st_ino != entry.second.second;
        }));
        kept_->opens_until_pruning = dirs.size() / 4 + 4;
    }
    if (dir && kept_->budget->claim()) {
        dirs.emplace(relative, std::pair(dir, dir->inode()));
        dir->kept_ = std::make_shared<Kept>(kept_->budget, kept_->v2);
    }
    return dir;
}

std::optional<std::string> Dir::read_with(const char *file,
                                          int (*reader)(int, std::string &)) const {
    std::string text;
    std::unique_lock<std::mutex> one_thread;
    // An open list of processes of v1 repeats its last list until nobody has read it for a second.
    if (kept_ && (kept_->v2 || (last_of(file) != "cgroup.procs" && last_of(file) != "tasks"))) {
        one_thread = std::unique_lock(kept_->mutex);
        if (const auto known = kept_->files.find(file); known != kept_->files.end()) {
            const int kept = known->second.get();
            if ((reader == read_record || ::lseek(kept, 0, SEEK_SET) == 0) &&
                reader(kept, text) == 0)
                return text;
            kept_->budget->release(kept_->files.erase(file));
        }
    }
    Fd opened = try_open(file, O_RDONLY);
    const int failure = opened ? reader(opened.get(), text) : errno;
    // EOPNOTSUPP: cgroup.procs of a threaded cgroup, and pressure files with PSI turned off.
    if (means_gone(failure) || failure == EOPNOTSUPP)
        return std::nullopt;
    if (failure != 0)
        throw os_error(failure, "cannot read a control file", join(path_, file));
    if (one_thread && kept_->budget->claim())
        kept_->files.emplace(file, std::move(opened));
    return text;
}

DirPtr Dir::open(const std::string &path) {
    return open_at(AT_FDCWD, path.c_str(), path);
}

DirPtr Dir::find(const std::string &relative) const {
    if (const size_t cut = piece_end(relative); cut < relative.size()) {
        const DirPtr midway = find(relative.substr(0, cut));
        return midway ? midway->find(relative.substr(cut + 1)) : nullptr;
    }
    const char *name = relative.empty() ? "." : relative.c_str();
    std::string path = relative == ".." ? std::string(parent_of(path_)) : join(path_, relative);
    return kept_ ? find_kept(name, std::move(path)) : open_at(fd(), name, std::move(path));
}

DirPtr Dir::child(const std::string &relative) const {
    DirPtr dir = find(relative);
    if (!dir)
        throw os_error(ENOENT, "cannot open a cgroup", join(path_, relative));
    return dir;
}

DirPtr Dir::nearest_with(const char *file) const {
    for (DirPtr dir = find(".."); dir && dir->alive(); dir = dir->find(".."))
        if (dir->has(file))
            return dir;
    return nullptr;
}

uint64_t Dir::inode() const {
    if (inode_ == 0)
        inode_ = status_of(*this).st_ino;
    return inode_;
}

std::optional<uint64_t> Dir::inode_of(const char *file) const {
    struct stat status {};
    if (::fstatat(fd(), file, &status, 0) == 0)
        return status.st_ino;
    const int failure = errno;
    if (const std::string bare = without_prefix(*this, file); !bare.empty())
        return inode_of(bare.c_str());
    if (!means_gone(failure))
        throw os_error(failure, "cannot examine a control file", join(path_, file));
    return std::nullopt;
}

bool Dir::writable(const char *file) const {
    return ::faccessat(fd(), file, W_OK, AT_EACCESS) == 0;
}

Fd Dir::try_open(const char *file, int flags) const {
    Fd opened(::openat(fd(), file, flags | O_CLOEXEC | O_NOFOLLOW));
    if (const std::string bare = opened ? "" : without_prefix(*this, file); !bare.empty())
        return try_open(bare.c_str(), flags);
    return opened;
}

Fd Dir::open_file(const char *file, int flags) const {
    Fd opened = try_open(file, flags);
    if (const int failure = errno; !opened)
        throw os_error(failure, "cannot open a control file", join(path_, file));
    return opened;
}

std::optional<std::string> Dir::try_read(const char *file) const {
    return read_with(file, read_record);
}

std::string Dir::read(const char *file) const {
    auto text = try_read(file);
    if (!text)
        throw os_error(ENOENT, "cannot read a control file", join(path_, file));
    return std::move(*text);
}

std::optional<std::string> Dir::try_read_list(const char *file) const {
    return read_with(file, read_short_records);
}

std::optional<uint64_t> Dir::read_number(const char *file) const {
    return parse_number(try_read(file).value_or(""));
}

std::optional<uint64_t> Dir::read_limit(const char *file) const {
    return parse_kernel_limit(try_read(file).value_or(""));
}

std::optional<uint64_t> Dir::read_field(const char *file, std::string_view key) const {
    return field(try_read(file).value_or(""), key);
}

int Dir::try_write(const char *file, std::string_view text) const {
    const Fd opened = try_open(file, O_WRONLY);
    return opened ? write_control(opened, text) : errno;
}

void Dir::write(const char *file, std::string_view text) const {
    if (const int failure = try_write(file, text))
        throw write_error(failure, file, text);
}

Error Dir::write_error(int number, const char *file, std::string_view text) const {
    return os_error(number, fmt::format("cannot write {}", quote(text)), join(path_, file),
                    std::string(text));
}

DirPtr Dir::make(const std::string &name) const {
    if (::mkdirat(fd(), name.c_str(), 0755) != 0) {
        const int failure = errno;
        if (failure == EEXIST)
            return nullptr;
        const Error error = os_error(failure, "cannot create a cgroup", join(path_, name));
        if (failure == EAGAIN)
            throw error.explained(CGP_E_BUSY,
                                  "an ancestor's cgroup.max.depth or cgroup.max.descendants "
                                  "is reached: remove groups, or raise it");
        throw Error(error);
    }
    try {
        DirPtr dir = child(name);
        const struct stat status = status_of(*dir);
        dir->inode_ = status.st_ino;
        // Whatever the umask, a job must be able to read its own limits. None depends on that.
        if ((status.st_mode & 0755) != 0755)
            ::fchmod(dir->fd(), 0755);
        return dir;
    } catch (...) {
        ::unlinkat(fd(), name.c_str(), AT_REMOVEDIR);
        throw;
    }
}

DirPtr Dir::ensure_child(const std::string &name) const {
    DirPtr made = make(name);
    return made ? made : child(name);
}

int Dir::try_remove(const std::string &relative) const {
    if (const size_t cut = piece_end(relative); cut < relative.size()) {
        const DirPtr midway = find(relative.substr(0, cut));
        return midway ? midway->try_remove(relative.substr(cut + 1)) : ENOENT;
    }
    return ::unlinkat(fd(), relative.c_str(), AT_REMOVEDIR) == 0 ? 0 : errno;
}

bool Dir::has_children() const {
    // Kernfs counts subdirectories in the link count, which spares listing some hundred files.
    return status_of(*this).st_nlink > 2;
}

std::vector<std::string> Dir::children() const {
    std::vector<std::string> names;
    // A descriptor of its own, since a listing moves the position.
    const DirPtr listing = has_children() ? find("") : nullptr;
    std::unique_lock<std::mutex> one_thread;
    if (listing && kept_) {
        one_thread = std::unique_lock(kept_->mutex);
        ::lseek(listing->fd(), 0, SEEK_SET);
    }
    alignas(dirent64) std::array<char, 16384> buffer; // NOLINT(*-member-init): filled by the call
    while (listing) {
        const long size = ::syscall(SYS_getdents64, listing->fd(), buffer.data(), buffer.size());
        if (size < 0 && !means_gone(errno))
            throw os_error(errno, "cannot list a cgroup", path_);
        if (size <= 0)
            break;
        for (long at = 0; at < size;) {
            const auto *entry = reinterpret_cast<const dirent64 *>(buffer.data() + at);
            const std::string_view name = entry->d_name;
            if (entry->d_type == DT_DIR && name != "." && name != "..")
                names.emplace_back(name);
            at += entry->d_reclen;
        }
    }
    std::sort(names.begin(), names.end());
    return names;
}

void Dir::walk(const std::function<void(const Dir &, const std::string &)> &visit) const {
    walk_until([&](const Dir &dir, const std::string &path) {
        visit(dir, path);
        return false;
    });
}

std::optional<std::string>
Dir::walk_until(const std::function<bool(const Dir &, const std::string &)> &accept) const {
    if (accept(*this, ""))
        return "";
    std::vector<std::string> pending = children();
    while (!pending.empty()) {
        std::string relative = std::move(pending.back());
        pending.pop_back();
        if (const DirPtr dir = find(relative)) {
            if (accept(*dir, relative))
                return relative;
            for (const std::string &name : dir->children())
                pending.push_back(join(relative, name));
        }
    }
    return std::nullopt;
}

} // namespace cgp
