// A scan for directives, not a preprocessor: it ignores #if, so it finds every header that the
// compiler could read, and some more. O(text of those headers).
#include "engine/toolchain/includes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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
  hd_includes found;
  HD_VEC(source) computed;  // What follows each #include that gives no name.
  hd_strings values;        // The definitions of macros, each to the end of its line.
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
  struct stat info;
  if (!is_new(&s->tried, path, s->arena) || !realpath(path, real)) return;
  if (stat(real, &info) != 0 || !S_ISREG(info.st_mode)) return;
  HD_PUSH(s->arena, s->found.names, path);
  *hd_table_name_slot(&s->found.written, name, s->arena) = 0;
  if (!is_new(&s->seen, real, s->arena)) return;
  hd_bytes text;
  bool fits;
  if (hd_file_read_within(path, HD_MAX_TEXT_BYTES, HD_NOWHERE, s->arena, &text, &fits, NULL) !=
          HEDDLE_OK ||
      !fits)
    return;
  text = hd_plain_text(text, s->arena);
  HD_PUSH(s->arena, s->found.texts, text.data);
  HD_PUSH(s->arena, s->found.paths, path);
  HD_PUSH(s->arena, s->pending, (source){hd_path_folder(path, s->arena), text.data});
}

// Every match counts, not just the first, so that a new header that would hide another is noticed.
static void try_name(scanner *s, const char *own_folder, const char *name) {
  try_header(s, own_folder, name);
  for (uint32_t i = 0; i < s->folders.count; i++) try_header(s, s->folders.items[i], name);
}

static void follow(scanner *s, source file, const char *at) {
  at = hd_skip_blank(at);
  if (*at == '"' || *at == '<')
    try_name(s, file.folder,
             hd_strndup(s->arena, at + 1, strcspn(at + 1, *at == '<' ? ">\n" : "\"\n")));
  else
    HD_PUSH(s->arena, s->computed, (source){file.folder, at});
}

static void scan(scanner *s, source file) {
  static const char *const DIRECTIVES[] = {"include_next", "include", "import", "embed"};
  for (const char *at = file.text; (at = hd_next_directive(at));) {
    size_t i = 0;
    while (i < HD_COUNT(DIRECTIVES) && !hd_starts_with(at, DIRECTIVES[i])) i++;
    if (i < HD_COUNT(DIRECTIVES)) follow(s, file, at + strlen(DIRECTIVES[i]));
    if (hd_starts_with(at, "define")) HD_PUSH(s->arena, s->values, at);
  }
  for (const char *at = file.text; (at = strstr(at, "__has_include"));) {
    at = hd_skip_blank(at + strlen("__has_include"));
    if (*at == '(') follow(s, file, at + 1);
    s->found.may_miss = true;  // It may ask for one of the toolkit's that is not there yet.
  }
}

// Tries each word of a line that could be a file's name.
static void guess_from(scanner *s, const char *folder, const char *at) {
  static const char BETWEEN[] = " \t\"<>(),=\n";
  for (size_t length; *at && *at != '\n'; at += HD_MAX(length, 1)) {
    length = strcspn(at, BETWEEN);
    if (memchr(at, '.', length)) try_name(s, folder, hd_strndup(s->arena, at, length));
  }
}

// The name in `#include MACRO` is nearly always written out in some macro's value.
static void guess_computed(scanner *s, const char *folder) {
  s->found.may_miss = s->found.has_computed = true;
  for (uint32_t i = 0; i < s->values.count; i++) guess_from(s, folder, s->values.items[i]);
  for (uint32_t i = 0; i < s->computed.count; i++)
    guess_from(s, s->computed.items[i].folder, s->computed.items[i].text);
}

// The value of option `i` if it has that name, from the same word or the next; else NULL.
static const char *value_of(const hd_strings *options, uint32_t i, const char *name) {
  if (!hd_starts_with(options->items[i], name)) return NULL;
  const char *value = options->items[i] + strlen(name);
  if (!*value) return i + 1 < options->count ? options->items[i + 1] : NULL;
  return value + strspn(value, "= ");
}

// Only -IFOLDER is sure to be read as the compilers read it.
static void read_options(scanner *s, const hd_strings *options, const char *own_folder) {
  hd_strings first_headers = {0};
  for (uint32_t i = 0; i < options->count; i++) {
    const char *option = options->items[i], *value;
    if (hd_starts_with(option, "-D") || hd_starts_with(option, "--define-macro")) {
      HD_PUSH(s->arena, s->values, option);
    } else if ((value = value_of(options, i, "-I")) ||
               (value = value_of(options, i, "--include-path"))) {
      HD_PUSH(s->arena, s->folders, value);
      s->found.may_miss |= value != option + strlen("-I");
    } else if (strstr(option, "include")) {
      s->found.may_miss = true;
      if ((value = value_of(options, i, "-include")) ||
          (value = value_of(options, i, "--pre-include")))
        HD_PUSH(s->arena, first_headers, value);
    }
  }
  for (uint32_t i = 0; i < first_headers.count; i++) {
    try_header(s, ".", first_headers.items[i]);
    try_name(s, own_folder, first_headers.items[i]);
  }
}

hd_includes hd_find_includes(const hd_compile_job *job, hd_strings more_folders, hd_arena *arena) {
  scanner s = {.arena = arena};
  const char *folder = hd_path_folder(job->path, arena);
  for (uint32_t i = 0; i < more_folders.count; i++)
    HD_PUSH(arena, s.folders, more_folders.items[i]);
  HD_PUSH(arena, s.found.texts, job->source);
  read_options(&s, &job->options, folder);
  HD_PUSH(arena, s.pending, (source){folder, job->source});
  while (s.pending.count) {
    scan(&s, s.pending.items[--s.pending.count]);
    if (!s.pending.count && s.computed.count) guess_computed(&s, folder);
  }
  return s.found;
}
