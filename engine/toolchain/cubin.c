// A cubin is an ELF file. The section .nv.info.NAME describes kernel NAME in records of a format
// byte, an attribute byte, and a 16-bit value or length. NVIDIA does not document them; the tests
// hold this reading against cubins that nvcc makes.
#include <errno.h>
#include <gelf.h>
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
  Elf *file;
  size_t titles;  // The section that holds the names of sections.
  bool is_damaged;
} elf;

static const char *title_of(const elf *e, Elf_Scn *section) {
  GElf_Shdr header;
  const char *title =
      gelf_getshdr(section, &header) ? elf_strptr(e->file, e->titles, header.sh_name) : NULL;
  return title ? title : "";
}

static hd_bytes contents_of(elf *e, Elf_Scn *section) {
  const Elf_Data *data = elf_rawdata(section, NULL);
  e->is_damaged |= !data;
  return data && data->d_buf ? (hd_bytes){data->d_buf, data->d_size} : (hd_bytes){"", 0};
}

static void read_attribute(uint8_t attribute, const uint32_t words[3], hd_arena *arena,
                           hd_kernel_info *entry) {
  if (attribute == ATTRIBUTE_MAX_THREADS) entry->max_threads = words[0] * words[1] * words[2];
  if (attribute == ATTRIBUTE_CLUSTER) memcpy(entry->cluster, words, sizeof entry->cluster);
  if (attribute != ATTRIBUTE_PARAM && attribute != ATTRIBUTE_LARGE_PARAM) return;
  uint32_t ordinal = words[1] & 0xffff;
  while (entry->params.count <= ordinal) HD_PUSH(arena, entry->params, (hd_param_info){0});
  entry->params.items[ordinal].bytes =
      attribute == ATTRIBUTE_PARAM ? words[2] >> 18 : words[2] & 0xffff;
}

static void read_info(elf *e, hd_bytes info, hd_arena *arena, hd_kernel_info *entry) {
  struct {
    uint8_t format, attribute;
    uint16_t length;
  } record;
  for (size_t at = 0; at + sizeof record <= info.size;) {
    memcpy(&record, info.data + at, sizeof record);
    at += sizeof record;
    if (record.format != FORMAT_SIZED) continue;
    e->is_damaged |= record.length > info.size - at;
    if (e->is_damaged) return;
    uint32_t words[3] = {0};
    memcpy(words, info.data + at, HD_MIN(record.length, sizeof words));
    read_attribute(record.attribute, words, arena, entry);
    at += record.length;
  }
}

static void read_kernel(elf *e, const char *name, hd_arena *arena, hd_module_info *info) {
  hd_kernel_info entry = {.symbol = hd_strdup(arena, name)};
  const char *title = hd_format(arena, ".nv.info.%s", name);
  for (Elf_Scn *section = NULL; (section = elf_nextscn(e->file, section));)
    if (hd_equal(title_of(e, section), title)) read_info(e, contents_of(e, section), arena, &entry);
  HD_PUSH(arena, info->entries, entry);
}

static bool is_all_zeros(hd_bytes home, const GElf_Sym *symbol) {
  for (uint64_t at = symbol->st_value; at < home.size && at - symbol->st_value < symbol->st_size;
       at++)
    if (home.data[at]) return false;
  return true;
}

// Bank 3 holds the user's constants. One with no initial value is zeros there.
static void read_variable(elf *e, const GElf_Sym *symbol, const char *name, hd_arena *arena,
                          hd_module_info *info) {
  Elf_Scn *home = elf_getscn(e->file, symbol->st_shndx);
  bool is_constant = hd_equal(title_of(e, home), ".nv.constant3");
  if (!is_constant && !hd_starts_with(title_of(e, home), ".nv.global")) return;
  hd_variable_info variable = {
      .symbol = hd_strdup(arena, name),
      .bytes = symbol->st_size,
      .is_constant = is_constant,
      .has_initial_value = is_constant && !is_all_zeros(contents_of(e, home), symbol)};
  hd_note_variable(variable, arena, info);
}

static void read_symbols(elf *e, Elf_Data *table, size_t names, hd_arena *arena,
                         hd_module_info *info) {
  GElf_Sym symbol;
  e->is_damaged |= !table;
  for (int i = 0; !e->is_damaged && gelf_getsym(table, i, &symbol); i++) {
    const char *name = elf_strptr(e->file, names, symbol.st_name);
    if (!name)
      e->is_damaged = true;
    else if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_other & SYMBOL_IS_KERNEL)
      read_kernel(e, name, arena, info);
    else if (GELF_ST_TYPE(symbol.st_info) != STT_SECTION)
      read_variable(e, &symbol, name, arena, info);
  }
}

// The driver is given no length, so nothing that it will read may be missing. libelf counts no
// sections where their table is cut short.
static bool read_file(elf *e, hd_arena *arena, hd_module_info *info) {
  GElf_Ehdr header;
  if (gelf_getclass(e->file) != ELFCLASS64 || !gelf_getehdr(e->file, &header) ||
      header.e_machine != EM_CUDA || (header.e_phnum && !elf64_getphdr(e->file)) ||
      elf_getshdrstrndx(e->file, &e->titles) != 0 || !elf_getscn(e->file, e->titles))
    return false;
  for (Elf_Scn *section = NULL; (section = elf_nextscn(e->file, section));) {
    GElf_Shdr part;
    if (!gelf_getshdr(section, &part) ||
        (part.sh_type == SHT_PROGBITS && !elf_rawdata(section, NULL)))
      return false;
    if (part.sh_type == SHT_SYMTAB)
      read_symbols(e, elf_getdata(section, NULL), part.sh_link, arena, info);
  }
  return !e->is_damaged;
}

static void release(void *file) { (void)elf_end(file); }

bool hd_inspect_cubin(hd_bytes cubin, hd_arena *arena, hd_module_info *info) {
  hd_arena *reading = hd_arena_child(arena);
  (void)elf_version(EV_CURRENT);
  errno = 0;
  elf e = {.file = elf_memory((char *)cubin.data, cubin.size)};
  hd_arena_defer(reading, release, e.file);
  bool is_read = read_file(&e, arena, info);
  if (!is_read && errno == ENOMEM) hd_arena_exhausted(arena);
  hd_arena_clear(reading);
  return is_read;
}

// The field moved with version 8 of the format.
bool hd_cubin_runs_on(hd_bytes cubin, uint32_t arch) {
  Elf64_Ehdr header = {0};
  memcpy(&header, cubin.data, HD_MIN(cubin.size, sizeof header));
  return hd_is_of_family(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff,
                         arch);
}
