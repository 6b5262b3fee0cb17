#include "tools/cli/stream/progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tools/cli/stream/summary.h"
#include "tools/cli/timing.h"

enum { USUAL_COLUMNS = 80, SHORTEST_BAR = 10, LONGEST_BAR = 40 };
static const double TERMINAL_MS = 100, LOG_MS = 2000, RATE_MEMORY_MS = 5000;

progress start_progress(const job *j, uint64_t resumed) {
  const char *term = getenv("TERM");
  bool is_terminal = isatty(STDERR_FILENO);
  double now = now_ms();
  return (progress){.is_shown = !j->communicator.rank && (is_terminal || j->args->progress),
                    .is_terminal = is_terminal && !(term && equal(term, "dumb")),
                    .total = j->items.end == OPEN_END ? OPEN_END : j->items.end - j->items.first,
                    .resumed = resumed,
                    .start_ms = now,
                    .shown_ms = now};
}

static int count_columns(void) {
  struct winsize size;
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

static void print_time_left(const progress *p, uint64_t done, char *text, size_t capacity) {
  if (p->total == OPEN_END || (!p->items_per_ms && done < p->total)) return;
  double left_s = done < p->total ? ceil((double)(p->total - done) / p->items_per_ms / 1e3) : 0;
  unsigned s = (unsigned)fmin(left_s, 1e9);
  if (s < 3600)
    snprintf(text, capacity, ", %u:%02u left", s / 60, s % 60);
  else
    snprintf(text, capacity, ", %u:%02u:%02u left", s / 3600, s / 60 % 60, s % 60);
}

// The line is one write, and stays within the terminal's width so that it can be drawn over.
static void draw(const progress *p, uint64_t count, bool is_stopping, bool is_last) {
  uint64_t done = p->resumed + count;
  char bar[LONGEST_BAR + 16] = "", total[32] = "", left[48] = "", words[160], line[256];
  double rate = p->items_per_ms * 1e3;
  if (p->total != OPEN_END) snprintf(total, sizeof total, "/%" PRIu64, p->total);
  print_time_left(p, done, left, sizeof left);
  int length = snprintf(words, sizeof words, "%" PRIu64 "%s items, %.*f items/s%s", done, total,
                        decimals_for(rate), rate, is_stopping ? ", stopping" : left);
  int columns = count_columns(), width = (int)fmin(columns - length - 9, LONGEST_BAR);
  if (p->total != OPEN_END && width >= SHORTEST_BAR) {
    double part = p->total ? (double)done / (double)p->total : 1;
    char cells[LONGEST_BAR];
    for (int i = 0; i < width; i++) cells[i] = i < (int)(part * width) ? '#' : '-';
    snprintf(bar, sizeof bar, "[%.*s] %3d%% ", width, cells, (int)(part * 100));
  }
  snprintf(line, sizeof line, "%s%s", bar, words);
  if (p->is_terminal)
    fprintf(stderr, "\r%.*s\033[K%s", columns - 1, line, is_last ? "\n" : "");
  else
    fprintf(stderr, "%s\n", line);
  note_open_line(p->is_terminal && !is_last);
}

void show_progress(progress *p, uint64_t count, bool is_stopping) {
  double now = now_ms(), passed_ms = now - p->shown_ms;
  if (!p->is_shown || passed_ms < (p->is_terminal ? TERMINAL_MS : LOG_MS)) return;
  // Slow items need a longer memory, of some ten of them.
  double memory_ms = fmax(RATE_MEMORY_MS, 10 * (now - p->start_ms) / fmax((double)count, 1));
  double weight = fmin(passed_ms / fmin(now - p->start_ms, memory_ms), 1);
  p->items_per_ms += ((double)(count - p->shown_count) / passed_ms - p->items_per_ms) * weight;
  p->shown_ms = now;
  p->shown_count = count;
  draw(p, count, is_stopping, false);
}

void end_progress(progress *p, uint64_t count) {
  if (!p->is_shown) return;
  p->items_per_ms = (double)count / (now_ms() - p->start_ms);
  draw(p, count, false, true);
}
