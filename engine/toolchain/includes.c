#include "engine/toolchain/includes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/table.h"

typedef struct {
  const char *folder;
  const char *text;
} source;

typedef struct {
  hd_strings folders;
  hd_table seen;
  HD_VEC(source) pending;
  hd_text *into;
} scanner;

static void try_header(scanner *s, const char *folder, const char *name) {
  hd_arena *arena = s->into->arena;
  const char *path = hd_path_join(folder, name, arena);
  char real[PATH_MAX];
  if (!realpath(path, real)) return;
  hd_text_printf(s->into, "%s%c", path, 0);
  uint32_t *seen = hd_table_name_slot(&s->seen, real, arena);
  hd_bytes text;
  if (*seen != HD_NONE || hd_file_read(path, HD_NOWHERE, arena, &text, NULL) != HEDDLE_OK) return;
  *seen = 0;
  hd_text_append(s->into, text.data, text.size + 1);
  HD_PUSH(arena, s->pending, (source){hd_path_folder(path, arena), text.data});
}

// Every match counts, not just the first, so that a new header that would hide another is noticed.
static bool scan(scanner *s, source file) {
  if (strstr(file.text, "__has_include")) return false;
  for (const char *at = strchr(file.text, '#'); at; at = strchr(at, '#')) {
    at += 1 + strspn(at + 1, " \t");
    if (!hd_starts_with(at, "include")) continue;
    at += strlen("include");
    at += strspn(at, " \t");
    if (*at != '"' && *at != '<') return false;
    const char *name = hd_strndup(s->into->arena, at + 1, strcspn(at + 1, "\">\n"));
    try_header(s, file.folder, name);
    for (uint32_t i = 0; i < s->folders.count; i++) try_header(s, s->folders.items[i], name);
  }
  return true;
}

bool hd_append_includes(const hd_compile_job *job, hd_text *into) {
  scanner s = {.into = into};
  for (uint32_t i = 0; i < job->options.count; i++) {
    const char *option = job->options.items[i];
    if (hd_starts_with(option, "-I") && option[2] && option[2] != ' ' && option[2] != '=')
      HD_PUSH(into->arena, s.folders, option + 2);
    else if (hd_starts_with(option, "-I") ||
             (!hd_starts_with(option, "-D") && strstr(option, "include")))
      return false;
  }
  HD_PUSH(into->arena, s.pending, (source){hd_path_folder(job->path, into->arena), job->source});
  while (s.pending.count)
    if (!scan(&s, s.pending.items[--s.pending.count])) return false;
  return true;
}
