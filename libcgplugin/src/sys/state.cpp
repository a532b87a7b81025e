#include "sys/state.hpp"

#include "model/error.hpp"
#include "model/names.hpp"
#include "model/size.hpp"
#include "model/text.hpp"

#include <boost/filesystem/operations.hpp>
#include <fmt/core.h>
#include <rapidjson/document.h>
#include <rapidjson/writer.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace cgp {
namespace {

namespace json = cgp_rapidjson;

constexpr uint64_t version = 1;
constexpr size_t largest_state = 16 * MiB;

// RapidJSON's own allocator hands it a null pointer when memory runs out.
// NOLINTBEGIN(readability-identifier-naming, *-no-malloc)
struct Allocator : json::CrtAllocator {
    static void *Malloc(size_t size) { return Realloc(nullptr, 0, size); }
    static void *Realloc(void *memory, size_t old_size, size_t size) {
        void *result = json::CrtAllocator().Realloc(memory, old_size, size);
        if (result == nullptr && size != 0)
            throw std::bad_alloc();
        return result;
    }
};

struct Output {
    using Ch = char;
    std::string text;
    void Put(char c) { text += c; }
    void Flush() {}
};
// NOLINTEND(readability-identifier-naming, *-no-malloc)

using Text = json::UTF8<>;
using Document = json::GenericDocument<Text, json::MemoryPoolAllocator<Allocator>, Allocator>;
using Value = Document::ValueType;

Error damaged(const std::string &why) {
    return {CGP_E_INVALID, why, ""};
}

template <class Type>
const Type &get(const Record &record, const std::string &key) {
    const auto found = record.fields.find(key);
    if (found == record.fields.end() || !std::holds_alternative<Type>(found->second))
        throw damaged(fmt::format("the field {} is missing or of another type", quote(key)));
    return std::get<Type>(found->second);
}

void parse_into(Document &document, std::string_view text) {
    if (document.Parse<json::kParseIterativeFlag>(text.data(), text.size()).HasParseError())
        throw damaged(fmt::format("it is not JSON at byte {}", document.GetErrorOffset()));
}

std::string text_of(const Value &value) {
    return {value.GetString(), value.GetStringLength()};
}

// Fields of other types are left out: a later release may add them.
Record record_of(const Value &object) {
    if (!object.IsObject())
        throw damaged("a record is no JSON object");
    Record record;
    for (auto member = object.MemberBegin(); member != object.MemberEnd(); ++member) {
        const Value &value = member->value;
        const std::string key = text_of(member->name);
        if (value.IsUint64()) {
            record.fields[key] = uint64_t{value.GetUint64()};
        } else if (value.IsString()) {
            record.fields[key] = text_of(value);
        } else if (value.IsArray()) {
            Record::List list;
            for (const Value &item : value.GetArray())
                if (item.IsString())
                    list.push_back(text_of(item));
            if (list.size() == value.Size())
                record.fields[key] = std::move(list);
        }
    }
    return record;
}

const std::string &boot_id() {
    static const std::string id(trim(read_file("/proc/sys/kernel/random/boot_id").value_or("")));
    return id;
}

std::string resolved(const std::string &path) {
    check_component("the file name", last_of(path));
    boost::system::error_code failure;
    const std::string directory(parent_of(path));
    const auto real = boost::filesystem::canonical(directory.empty() ? "." : directory, failure);
    if (failure)
        throw Error(CGP_E_INVALID, "cannot keep state in this directory",
                    {.advice = "create it first", .path = directory, .number = failure.value()});
    return join(real.string(), last_of(path));
}

// Also keeps root from renaming a file over /dev/null.
bool is_plain_file(const std::string &path, struct stat &status) {
    if (::lstat(path.c_str(), &status) != 0) {
        if (errno == ENOENT)
            return false;
        throw os_error(errno, "cannot examine a state file", path);
    }
    if (!S_ISREG(status.st_mode))
        throw Error(CGP_E_UNSUPPORTED, "a state file is a link, a directory or a special file",
                    {.advice = "name a plain file", .path = path});
    return true;
}

int write_new_file(const std::string &path, std::string_view text) {
    ::unlink(path.c_str());
    const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    if (!file)
        return errno;
    while (!text.empty()) {
        const ssize_t count = ::write(file.get(), text.data(), text.size());
        if (count < 0 && errno != EINTR)
            return errno;
        text.remove_prefix(count < 0 ? 0 : static_cast<size_t>(count));
    }
    return 0;
}

} // namespace

uint64_t Record::number(const std::string &key) const {
    return get<uint64_t>(*this, key);
}

const std::string &Record::text(const std::string &key) const {
    return get<std::string>(*this, key);
}

const Record::List &Record::list(const std::string &key) const {
    return get<List>(*this, key);
}

Record Record::parse(std::string_view json) {
    Document document;
    parse_into(document, json);
    return record_of(document);
}

std::string Record::str() const {
    Output output;
    json::Writer<Output, Text, Text, Allocator> writer(output);
    writer.StartObject();
    for (const auto &[key, value] : fields) {
        writer.String(key);
        if (const auto *scalar = std::get_if<uint64_t>(&value)) {
            writer.Uint64(*scalar);
        } else if (const auto *word = std::get_if<std::string>(&value)) {
            writer.String(*word);
        } else {
            writer.StartArray();
            for (const std::string &item : std::get<List>(value))
                writer.String(item);
            writer.EndArray();
        }
    }
    writer.EndObject();
    return std::move(output.text);
}

// The path is resolved because it names the lock, and because daemons change directory.
StateFile::StateFile(const std::string &path, std::string format)
    : path_(resolved(path)), format_(std::move(format)),
      lock_(path_, std::string(parent_of(path_))) {}

std::optional<std::vector<Record>> StateFile::read() const {
    struct stat status {};
    if (!is_plain_file(path_, status))
        return std::nullopt;
    if (static_cast<size_t>(status.st_size) > largest_state)
        throw damaged("it is larger than 16 MiB");
    const auto text = read_file(path_);
    if (!text)
        return std::nullopt;

    Document document;
    parse_into(document, *text);
    const Record head = record_of(document);
    if (head.text("format") != format_)
        throw Error(CGP_E_UNSUPPORTED,
                    fmt::format("the file holds {}, not {}", quote(head.text("format")), format_),
                    {.advice = "name another file", .path = path_});
    if (head.text("boot") != boot_id())
        return std::nullopt;
    if (head.number("version") != version)
        throw Error(CGP_E_UNSUPPORTED,
                    fmt::format("the file has version {}, and this release knows version {}",
                                head.number("version"), version),
                    {.advice = "upgrade libcgplugin, or remove the file", .path = path_});
    const auto found = document.FindMember("records");
    if (found == document.MemberEnd() || !found->value.IsArray())
        throw damaged("it has no list of records");
    std::vector<Record> records;
    for (const Value &item : found->value.GetArray())
        records.push_back(record_of(item));
    return records;
}

void StateFile::replace(const std::vector<Record> &records) const {
    std::string text = fmt::format(R"({{"format":"{}","version":{},"boot":"{}","records":[)",
                                   format_, version, boot_id());
    for (const Record &record : records)
        text += (&record == records.data() ? "\n" : ",\n") + record.str();
    text += "\n]}\n";
    if (text.size() > largest_state)
        throw Error(CGP_E_BUSY, "a state file would grow beyond 16 MiB",
                    {.advice = "release what is no longer needed", .path = path_});

    struct stat status {};
    is_plain_file(path_, status);
    // No fsync: what a power cut loses is from another boot by then.
    const std::string draft = path_ + ".new";
    int failure = write_new_file(draft, text);
    if (failure == 0 && ::rename(draft.c_str(), path_.c_str()) != 0)
        failure = errno;
    if (failure != 0) {
        ::unlink(draft.c_str());
        throw os_error(failure, "cannot write a state file", path_)
            .explained(CGP_E_SYSTEM, "make its directory writable, and check for free space");
    }
}

} // namespace cgp
