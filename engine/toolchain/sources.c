#include "engine/toolchain/sources.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "engine/base/table.h"
#include "engine/base/text_file.h"
#include "engine/toolchain/nvrtc.h"

// Defines go into the source. As -D options they would also apply to NVRTC's own headers, which one
// named T or N breaks.
hd_status hd_module_source(const hd_module *module, hd_arena *arena, const char **out,
                           hd_error *err) {
  hd_bytes code = {module->code, 0};
  if (!code.data) HD_TRY(hd_utf8_file_read(module->path, module->pos, arena, &code, err));
  hd_text source = hd_text_new(arena);
  for (uint32_t i = 0; i < module->defines.count; i++) {
    hd_text_printf(&source, "#define ");
    for (const char *c = module->defines.items[i]; *c; c++)
      hd_text_append(&source, *c == '\n' ? " " : c, 1);
    hd_text_printf(&source, "\n");
  }
  hd_text_printf(&source, "#line %u\n%s\n", module->code ? HD_MAX(module->pos.line, 1) : 1,
                 code.data);
  *out = source.chars;
  return HEDDLE_OK;
}

static void free_names(void *found) { globfree(found); }

// Macros can paste any name together.
static void add_every_header(const char *folder, hd_arena *arena, hd_strings *paths) {
  hd_text pattern = hd_text_new(arena);
  for (const char *c = folder; *c; c++) hd_text_printf(&pattern, *c == '/' ? "%c" : "\\%c", *c);
  hd_text_printf(&pattern, "%s{,*/}*.{h,hh,hpp,hxx,cuh,inc,inl,def}", *folder ? "/" : "");
  glob_t *found = HD_NEW(arena, glob_t);
  hd_arena_defer(arena, free_names, found);
  if (glob(pattern.chars, GLOB_BRACE, NULL, found) == GLOB_NOSPACE) hd_arena_exhausted(arena);
  for (size_t i = 0; i < found->gl_pathc; i++) HD_PUSH(arena, *paths, found->gl_pathv[i]);
}

hd_includes hd_module_includes(const hd_module *module, hd_arena *arena) {
  hd_compile_job job = {.path = module->path, .options = module->options};
  if (module->kind != HD_CODE_CUDA ||
      hd_module_source(module, arena, &job.source, NULL) != HEDDLE_OK)
    return (hd_includes){0};
  hd_strings folders = {0};
  HD_PUSH(arena, folders, hd_path_folder(module->path, arena));
  for (uint32_t i = 0; i < module->include.count; i++)
    HD_PUSH(arena, folders, module->include.items[i]);
  hd_includes found = hd_find_includes(&job, folders, arena);
  for (uint32_t i = 0; found.has_computed && i < folders.count; i++)
    add_every_header(folders.items[i], arena, &found.paths);
  return found;
}

// "" where there is no such file.
static const char *real_path(const char *path, hd_arena *arena) {
  char real[PATH_MAX];
  return realpath(path, real) ? hd_strdup(arena, real) : "";
}

static bool is_users(const char *real, const char *toolkit) {
  return *real && !hd_starts_with(real, "/usr/include/") && !hd_starts_with(real, "/usr/lib/") &&
         !(*toolkit && hd_starts_with(real, toolkit));
}

hd_strings hd_module_headers(const hd_module *module, const hd_module_info *info, hd_arena *arena) {
  hd_strings paths = hd_module_includes(module, arena).paths;
  if (!info->headers.count) return paths;
  hd_table listed = {0};
  for (uint32_t i = 0; i < paths.count; i++)
    *hd_table_name_slot(&listed, real_path(paths.items[i], arena), arena) = 0;
  const char *toolkit = real_path(hd_nvrtc_header_folders(arena).items[0], arena);
  for (uint32_t i = 0; i < info->headers.count; i++) {
    const char *real = real_path(info->headers.items[i], arena);
    uint32_t *seen = hd_table_name_slot(&listed, real, arena);
    if (*seen == HD_NONE && is_users(real, toolkit)) HD_PUSH(arena, paths, info->headers.items[i]);
    *seen = 0;
  }
  return paths;
}

static void put_id(hd_text *ids, const char *path) {
  struct stat file;
  if (stat(path, &file) == 0)
    hd_text_printf(ids, "%ju:%ju\n", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
  else
    hd_text_printf(ids, "%s\n", path);
}

// A link in another folder may have other headers beside it. So those count too, or where they are
// not all known, the folders that they come from.
const char *hd_module_file_ids(const hd_module *module, hd_arena *arena) {
  hd_text ids = hd_text_new(arena);
  hd_arena *scratch = hd_arena_child(arena);
  hd_includes found = hd_module_includes(module, scratch);
  put_id(&ids, module->path);
  for (uint32_t i = 0; i < found.paths.count; i++) put_id(&ids, found.paths.items[i]);
  if (found.may_miss) put_id(&ids, hd_path_folder(module->path, scratch));
  for (uint32_t i = 0; found.may_miss && i < module->include.count; i++)
    put_id(&ids, module->include.items[i]);
  hd_arena_clear(scratch);
  return ids.chars;
}
