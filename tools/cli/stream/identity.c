// What makes a run the same run: for resuming it, and for its ranks.
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "tools/cli/paths.h"
#include "tools/cli/stream/job.h"

static const char GRAPH[] = "the graph, or a file that it names,";

static uint64_t hash_text(const char *text) { return XXH3_64bits(text, strlen(text)); }

// Of several for one name, only the last counts.
static void identify_settings(const pair_list *settings, FILE *to) {
  for (size_t i = 0; i < settings->count; i++) {
    size_t last = settings->count - 1;
    while (!equal(settings->items[last].name, settings->items[i].name)) last--;
    if (last == i)
      fprintf(to, "--set %s\t%016" PRIx64 "\n", settings->items[i].name,
              hash_text(settings->items[i].value));
  }
}

// A file of items may be far too large to read twice.
static uint64_t hash_samples(const char *path, off_t bytes) {
  enum { SAMPLE_COUNT = 32, SAMPLE_BYTES = 4096 };
  char sample[SAMPLE_BYTES];
  uint64_t hash = 0;
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return 0;
  off_t last = bytes > SAMPLE_BYTES ? bytes - SAMPLE_BYTES : 0;
  for (int i = 0; i <= SAMPLE_COUNT; i++) {
    ssize_t count = pread(fd, sample, sizeof sample, last - last / SAMPLE_COUNT * i);
    hash = XXH3_64bits_withSeed(sample, count > 0 ? (size_t)count : 0, hash);
  }
  close(fd);
  return hash;
}

// Files from one archive may have one size and one time, so the place counts too. A move within a
// file system keeps the inode, and storage that has no lasting inodes keeps the path.
static void identify_file(const char *path, const struct stat *found, FILE *to) {
  char *real = realpath(path, NULL);
  fprintf(to, "%jd %jd.%09ld %016" PRIx64 "\t%ju\t%016" PRIx64, (intmax_t)found->st_size,
          (intmax_t)found->st_mtim.tv_sec, found->st_mtim.tv_nsec,
          hash_samples(path, found->st_size), (uintmax_t)found->st_ino,
          hash_text(real ? real : ""));
  free(real);
}

static void identify_plugin(const char *path, FILE *to) {
  struct stat found;
  fputs("a --plugin\t", to);
  if (stat(path, &found) == 0) identify_file(path, &found, to);
  fputc('\n', to);
}

static void identify_source(const source *s, FILE *to) {
  fprintf(to, "the input '%s'\t", s->name);
  if (s->value)
    fprintf(to, "%016" PRIx64, (uint64_t)XXH3_64bits(s->value, s->info.bytes));
  else if (s->reader)
    identify_file(s->path, &s->found, to);
  fputc('\n', to);
}

// Folders are left out, so that a run can be moved, or seen under another mount.
static void identify_sink(const sink *s, FILE *to) {
  fprintf(to, "--out %s\t%016" PRIx64 " %zu\n", s->info.name, hash_text(name_of(s->path)),
          s->item_bytes);
}

char *identify(const job *j) {
  char *text;
  size_t length;
  FILE *to = open_memstream(&text, &length);
  if (!to) fail("out of host memory");
  fprintf(to, "%s\t%016" PRIx64 "\n", GRAPH, j->info.fingerprint);
  identify_settings(&j->args->settings, to);
  for (size_t i = 0; i < j->args->plugin_count; i++)
    identify_plugin(plugin_path(j->args->plugins[i]), to);
  for (size_t i = 0; i < j->source_count; i++) identify_source(&j->sources[i], to);
  for (size_t i = 0; i < j->sink_count; i++) identify_sink(&j->sinks[i], to);
  fprintf(to, "--items\t%" PRIu64 ":%" PRIu64 "\n", j->items.first, j->items.end);
  fprintf(to, "the size of the state\t%zu\n", j->snapshot_bytes);
  if (fclose(to) != 0) fail("out of host memory");
  return text;
}

// ---- Comparing

static const char *next_line(const char *line) {
  line += strcspn(line, "\n");
  return line + (*line == '\n');
}

// Of the first two fields.
static size_t value_length(const char *line) {
  size_t length = strcspn(line, "\t\n");
  return line[length] == '\t' ? length + 1 + strcspn(line + length + 1, "\t\n") : length;
}

// Each host may have its own copy of a file, so places do not count.
void require_agreement(const job *j) {
  uint64_t own = 0, *all = allocate((size_t)j->communicator.size, sizeof own);
  for (const char *line = j->identity; *line; line = next_line(line))
    own = XXH3_64bits_withSeed(line, value_length(line), own);
  gather_at_leader(&own, all, sizeof own);
  for (int rank = 1; !j->communicator.rank && rank < j->communicator.size; rank++)
    if (all[rank] != own)
      refuse("rank %d has another graph, other options or other files than rank 0", rank);
  free(all);
}

static bool lines_agree(const char *a, const char *b) {
  size_t length = value_length(a);
  if (length != value_length(b) || strncmp(a, b, length) != 0) return false;
  if (a[length] != '\t') return true;
  for (a += length, b += length; *a == '\t' && *b == '\t';) {
    size_t own = strcspn(++a, "\t\n"), other = strcspn(++b, "\t\n");
    if (own == other && !strncmp(a, b, own)) return true;
    a += own, b += other;
  }
  return false;
}

static bool is_about(const char *line, const char *start, const char *name) {
  size_t length = strlen(start);
  return !strncmp(line, start, length) && !strncmp(line + length, name, strlen(name)) &&
         strchr("'\t", line[length + strlen(name)]);
}

// A run that was stopped among its renames has itself changed the files that it updates.
static bool was_updated(const job *j, const char *line) {
  for (const sink *out = j->sinks; out < j->sinks + j->sink_count; out++) {
    if (!j->is_sealed || !out->is_update) continue;
    bool is_of_input = false;
    for (const source *in = j->sources; in < j->sources + j->source_count; in++) {
      if (!heddle_path_overlap(out->path, input_path(in->path))) continue;
      if (is_about(line, "the input '", in->name)) return true;
      is_of_input = true;
    }
    if (!is_of_input && is_about(line, GRAPH, "")) return true;
  }
  return false;
}

static void refuse_if_lacking(const job *j, const char *lines, const char *others) {
  for (const char *line = lines; *line; line = next_line(line)) {
    const char *other = others;
    while (*other && !lines_agree(line, other)) other = next_line(other);
    if (!*other && !was_updated(j, line))
      refuse(
          "cannot resume: %.*s is not as it was in the run that left '%s'; with --restart, the "
          "run starts afresh",
          (int)strcspn(line, "\t\n"), line, j->journal->path);
  }
}

void require_identity(const job *j, const char *other) {
  refuse_if_lacking(j, j->identity, other);
  refuse_if_lacking(j, other, j->identity);
}
