// A scan for directives, not a preprocessor: it ignores #if, so it finds every header that the
// compiler could read, and some more. O(text of those headers).
#include "engine/toolchain/includes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/table.h"
#include "engine/base/text_file.h"

typedef struct {
  const char *folder;
  const char *text;
} source;

typedef struct {
  hd_strings folders;
  hd_table tried;  // Paths as they were written...
  hd_table seen;   // ...and with their links resolved.
  HD_VEC(source) pending;
  hd_strings paths;
  hd_text *into;  // Or NULL.
  bool may_miss;
  hd_arena *arena;
} scanner;

static bool is_new(hd_table *table, const char *path, hd_arena *arena) {
  uint32_t *slot = hd_table_name_slot(table, path, arena);
  bool was_absent = *slot == HD_NONE;
  *slot = 0;
  return was_absent;
}

static void try_header(scanner *s, const char *folder, const char *name) {
  const char *path = hd_path_join(folder, name, s->arena);
  char real[PATH_MAX];
  if (!is_new(&s->tried, path, s->arena) || !realpath(path, real)) return;
  if (s->into) hd_text_printf(s->into, "%s%c", path, 0);
  if (!is_new(&s->seen, real, s->arena)) return;
  hd_bytes text;
  if (hd_text_file_read(path, HD_NOWHERE, s->arena, &text, NULL) != HEDDLE_OK) return;
  if (s->into) hd_text_append(s->into, text.data, text.size + 1);
  HD_PUSH(s->arena, s->paths, path);
  HD_PUSH(s->arena, s->pending, (source){hd_path_folder(path, s->arena), text.data});
}

// Past spaces, comments and escaped line ends.
static const char *skip_blank(const char *at) {
  for (;; at += 2) {
    at += strspn(at, " \t");
    const char *close = hd_starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
    if (close)
      at = close;
    else if (!hd_starts_with(at, "\\\n"))
      return at;
  }
}

// Every match counts, not just the first, so that a new header that would hide another is noticed.
static void follow(scanner *s, source file, const char *at) {
  at = skip_blank(at);
  if (*at != '"' && *at != '<') {
    s->may_miss = true;
    return;
  }
  const char *name = hd_strndup(s->arena, at + 1, strcspn(at + 1, *at == '<' ? ">\n" : "\"\n"));
  try_header(s, file.folder, name);
  for (uint32_t i = 0; i < s->folders.count; i++) try_header(s, s->folders.items[i], name);
}

static void scan(scanner *s, source file) {
  static const char *const DIRECTIVES[] = {"include", "import", "embed"};
  for (const char *at = file.text; (at = strchr(at, '#'));) {
    const char *word = skip_blank(++at);
    for (size_t i = 0; i < HD_COUNT(DIRECTIVES); i++)
      if (hd_starts_with(word, DIRECTIVES[i])) follow(s, file, word + strlen(DIRECTIVES[i]));
  }
  for (const char *at = file.text; (at = strstr(at, "__has_include"));) {
    at = skip_blank(at + strlen("__has_include"));
    if (*at == '(') follow(s, file, at + 1);
    s->may_miss = true;  // It may ask for one of the toolkit's that is not there yet.
  }
}

static void scan_job(scanner *s, const hd_compile_job *job) {
  for (uint32_t i = 0; i < job->options.count; i++) {
    const char *option = job->options.items[i];
    if (hd_starts_with(option, "-I") && option[2] && option[2] != ' ' && option[2] != '=')
      HD_PUSH(s->arena, s->folders, option + 2);
    else if (hd_starts_with(option, "-I") ||
             (!hd_starts_with(option, "-D") && strstr(option, "include")))
      s->may_miss = true;
  }
  HD_PUSH(s->arena, s->pending, (source){hd_path_folder(job->path, s->arena), job->source});
  while (s->pending.count) scan(s, s->pending.items[--s->pending.count]);
}

bool hd_append_includes(const hd_compile_job *job, hd_text *into) {
  scanner s = {.into = into, .arena = into->arena};
  scan_job(&s, job);
  return !s.may_miss;
}

hd_strings hd_list_includes(const hd_compile_job *job, hd_strings more_folders, hd_arena *arena) {
  scanner s = {.arena = arena};
  for (uint32_t i = 0; i < more_folders.count; i++)
    HD_PUSH(arena, s.folders, more_folders.items[i]);
  scan_job(&s, job);
  return s.paths;
}
