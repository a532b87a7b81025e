#include "doctor/plugin_file.hpp"

#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <cstring>

namespace cli::doctor {
namespace {

template <class Record>
Record record_at(const std::string &bytes, size_t offset) {
    Record record{};
    if (offset <= bytes.size() && bytes.size() - offset >= sizeof record)
        std::memcpy(&record, bytes.data() + offset, sizeof record);
    return record;
}

} // namespace

std::optional<std::string> plugin_version(const std::string &elf_bytes) {
    using Section = ElfW(Shdr);
    using Symbol = ElfW(Sym);
    constexpr char wanted[] = "plugin_version";
    if (!elf_bytes.starts_with(ELFMAG))
        return std::nullopt;
    const auto header = record_at<ElfW(Ehdr)>(elf_bytes, 0);
    const auto section = [&](size_t index) {
        return record_at<Section>(elf_bytes, header.e_shoff + index * sizeof(Section));
    };
    size_t index = 0;
    while (index < header.e_shnum && section(index).sh_type != SHT_DYNSYM)
        ++index;
    const Section table = section(index);
    for (size_t at = 0;
         index < header.e_shnum && at < std::min<size_t>(table.sh_size, elf_bytes.size());
         at += sizeof(Symbol)) {
        const auto symbol = record_at<Symbol>(elf_bytes, table.sh_offset + at);
        const size_t name = section(table.sh_link).sh_offset + symbol.st_name;
        if (symbol.st_shndx == SHN_UNDEF || name >= elf_bytes.size() ||
            std::strcmp(elf_bytes.c_str() + name, wanted) != 0)
            continue;
        const Section home = section(symbol.st_shndx);
        const auto number =
            record_at<uint32_t>(elf_bytes, home.sh_offset + (symbol.st_value - home.sh_addr));
        return fmt::format("{}.{:02}.{}", number >> 16U, number >> 8U & 0xFFU, number & 0xFFU);
    }
    return std::nullopt;
}

} // namespace cli::doctor
