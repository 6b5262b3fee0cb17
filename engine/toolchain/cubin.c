// A cubin is an ELF file. The section .nv.info.NAME describes kernel NAME in records of a format
// byte, an attribute byte, and a 16-bit value or length. NVIDIA does not document them; the tests
// hold this reading against cubins that nvcc makes.
#include <elf.h>
#include <string.h>

#include "engine/toolchain/inspect.h"

enum {
  FORMAT_SIZED = 4,
  ATTRIBUTE_MAX_THREADS = 0x05,
  ATTRIBUTE_PARAM = 0x17,
  ATTRIBUTE_CLUSTER = 0x3d,
  ATTRIBUTE_LARGE_PARAM = 0x45,  // Where the parameters take more than 4 KiB.
  SYMBOL_IS_KERNEL = 0x10,
};

typedef struct {
  hd_bytes file;
  Elf64_Ehdr header;
  bool is_damaged;
} elf;

static bool is_inside(const elf *e, uint64_t offset, uint64_t size) {
  return offset <= e->file.size && size <= e->file.size - offset;
}

// Zeros for what lies outside the file.
static void read_at(elf *e, uint64_t offset, void *into, size_t size) {
  bool fits = is_inside(e, offset, size);
  e->is_damaged |= !fits;
  if (fits)
    memcpy(into, e->file.data + offset, size);
  else
    memset(into, 0, size);
}

static Elf64_Shdr section(elf *e, uint32_t index) {
  Elf64_Shdr found = {0};
  if (index < e->header.e_shnum)
    read_at(e, e->header.e_shoff + index * sizeof found, &found, sizeof found);
  return found;
}

// The file is followed by a NUL, so a string inside it ends.
static const char *string(elf *e, uint32_t table, uint32_t offset) {
  uint64_t at = section(e, table).sh_offset + offset;
  return at < e->file.size ? e->file.data + at : "";
}

static void read_attribute(uint8_t attribute, const uint32_t words[3], hd_arena *arena,
                           hd_entry_facts *entry) {
  if (attribute == ATTRIBUTE_MAX_THREADS) entry->max_threads = words[0] * words[1] * words[2];
  if (attribute == ATTRIBUTE_CLUSTER) memcpy(entry->cluster, words, sizeof entry->cluster);
  if (attribute != ATTRIBUTE_PARAM && attribute != ATTRIBUTE_LARGE_PARAM) return;
  uint32_t ordinal = words[1] & 0xffff;
  while (entry->params.count <= ordinal) HD_PUSH(arena, entry->params, (hd_param_facts){0});
  entry->params.items[ordinal].bytes =
      attribute == ATTRIBUTE_PARAM ? words[2] >> 18 : words[2] & 0xffff;
}

static void read_info(elf *e, Elf64_Shdr info, hd_arena *arena, hd_entry_facts *entry) {
  for (uint64_t at = 0; at + 4 <= info.sh_size && !e->is_damaged; at += 4) {
    struct {
      uint8_t format, attribute;
      uint16_t length;
    } record;
    read_at(e, info.sh_offset + at, &record, sizeof record);
    if (record.format != FORMAT_SIZED) continue;
    uint32_t words[3] = {0};
    read_at(e, info.sh_offset + at + 4, words, HD_MIN(record.length, sizeof words));
    read_attribute(record.attribute, words, arena, entry);
    at += record.length;
  }
}

static void read_kernel(elf *e, const char *name, hd_arena *arena, hd_module_facts *facts) {
  static const char PREFIX[] = ".nv.info.";
  hd_entry_facts entry = {.symbol = hd_strdup(arena, name)};
  for (uint32_t i = 0; i < e->header.e_shnum; i++) {
    const char *title = string(e, e->header.e_shstrndx, section(e, i).sh_name);
    if (hd_starts_with(title, PREFIX) && hd_equal(title + strlen(PREFIX), name))
      read_info(e, section(e, i), arena, &entry);
  }
  HD_PUSH(arena, facts->entries, entry);
}

static bool is_all_zeros(elf *e, const Elf64_Sym *symbol) {
  uint64_t at = section(e, symbol->st_shndx).sh_offset + symbol->st_value;
  for (uint64_t i = 0; is_inside(e, at, symbol->st_size) && i < symbol->st_size; i++)
    if (e->file.data[at + i]) return false;
  return true;
}

// Bank 3 holds the user's constants. One with no initial value is zeros there.
static void read_variable(elf *e, const Elf64_Sym *symbol, const char *name, const char *home,
                          hd_arena *arena, hd_module_facts *facts) {
  bool is_constant = hd_equal(home, ".nv.constant3");
  if (!is_constant && !hd_starts_with(home, ".nv.global")) return;
  hd_variable_facts variable = {.symbol = hd_strdup(arena, name),
                                .bytes = symbol->st_size,
                                .is_constant = is_constant,
                                .has_initial_value = is_constant && !is_all_zeros(e, symbol)};
  hd_note_variable(variable, arena, facts);
}

static void read_symbols(elf *e, Elf64_Shdr table, hd_arena *arena, hd_module_facts *facts) {
  Elf64_Sym symbol;
  for (uint64_t at = 0; at < table.sh_size && !e->is_damaged; at += sizeof symbol) {
    read_at(e, table.sh_offset + at, &symbol, sizeof symbol);
    const char *name = string(e, table.sh_link, symbol.st_name);
    const char *home = string(e, e->header.e_shstrndx, section(e, symbol.st_shndx).sh_name);
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_other & SYMBOL_IS_KERNEL)
      read_kernel(e, name, arena, facts);
    else if (ELF64_ST_TYPE(symbol.st_info) != STT_SECTION)
      read_variable(e, &symbol, name, home, arena, facts);
  }
}

bool hd_inspect_cubin(hd_bytes cubin, hd_arena *arena, hd_module_facts *facts) {
  elf e = {.file = cubin};
  read_at(&e, 0, &e.header, sizeof e.header);
  if (memcmp(e.header.e_ident, ELFMAG, SELFMAG) != 0 || e.header.e_ident[EI_CLASS] != ELFCLASS64 ||
      e.header.e_machine != EM_CUDA)
    return false;
  // The driver is given no length, so nothing that it will read may be missing.
  e.is_damaged |= !is_inside(&e, e.header.e_phoff, e.header.e_phnum * sizeof(Elf64_Phdr));
  for (uint32_t i = 0; i < e.header.e_shnum && !e.is_damaged; i++) {
    Elf64_Shdr part = section(&e, i);
    e.is_damaged |= part.sh_type == SHT_PROGBITS && !is_inside(&e, part.sh_offset, part.sh_size);
    if (part.sh_type == SHT_SYMTAB) read_symbols(&e, part, arena, facts);
  }
  return !e.is_damaged;
}

// The field moved with version 8 of the format.
bool hd_cubin_runs_on(hd_bytes cubin, uint32_t arch) {
  elf e = {.file = cubin};
  read_at(&e, 0, &e.header, sizeof e.header);
  return hd_is_of_family(e.header.e_flags >> (e.header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff,
                         arch);
}
