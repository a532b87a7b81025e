#include "doctor/plugin_file.hpp"

#include "common/handles.hpp"

#include <fmt/format.h>
#include <gelf.h>

#include <cstring>

namespace cli::doctor {
namespace {

std::optional<GElf_Sym> exported_symbol(Elf *elf, std::string_view wanted) {
    GElf_Shdr table;
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        if (gelf_getshdr(section, &table) == nullptr || table.sh_type != SHT_DYNSYM)
            continue;
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(elf_getdata(section, nullptr), i, &symbol) != nullptr; ++i)
            if (const char *name = elf_strptr(elf, table.sh_link, symbol.st_name);
                name != nullptr && name == wanted && symbol.st_shndx != SHN_UNDEF)
                return symbol;
    }
    return std::nullopt;
}

} // namespace

std::optional<std::string> plugin_version(std::string elf_bytes) {
    elf_version(EV_CURRENT);
    const adapter::Handle<Elf, elf_end> elf(elf_memory(elf_bytes.data(), elf_bytes.size()));
    const auto symbol = exported_symbol(elf.get(), "plugin_version");
    GElf_Shdr home;
    if (!symbol || gelf_getshdr(elf_getscn(elf.get(), symbol->st_shndx), &home) == nullptr)
        return std::nullopt;
    uint32_t number = 0;
    const Elf_Data *value = elf_getdata_rawchunk(
        elf.get(), static_cast<int64_t>(home.sh_offset + (symbol->st_value - home.sh_addr)),
        sizeof number, ELF_T_WORD);
    if (value == nullptr)
        return std::nullopt;
    std::memcpy(&number, value->d_buf, sizeof number);
    return fmt::format("{}.{:02}.{}", number >> 16U, number >> 8U & 0xFFU, number & 0xFFU);
}

} // namespace cli::doctor
