// Copies a template from stdin to stdout, and fills its @NAME@ lines from the command line's
// tables.
#include "tools/cli/grammar.h"

static void print_roff(const char *text) {
  for (; *text; text++) {
    if (*text == '-' || *text == '\\') putchar('\\');
    putchar(*text);
  }
}

static void man_title(void) {
  printf(".TH HEDDLE 1 \"\" \"Heddle %s\" \"User Commands\"\n", HEDDLE_VERSION);
}

static void man_synopsis(void) {
  char part[SYNOPSIS_PART_BYTES];
  for (const verb *v = VERBS; v->name; v++) {
    printf(".SY \"heddle %s\"\n%s", v->name, v->id & WITH_GRAPH ? "GRAPH " : "");
    for (const flag *f = FLAGS; f->name; f++) {
      if (!format_synopsis_part(v, f, part)) continue;
      print_roff(part);
      putchar(' ');
    }
    puts("[OPTION]...\n.YS");
  }
}

static void man_commands(void) {
  for (const verb *v = VERBS; v->name; v++) {
    printf(".TP\n.B %s\n", v->name);
    print_roff(v->help);
    putchar('\n');
  }
}

static void man_options(void) {
  for (const flag *f = FLAGS; f->name; f++) {
    fputs(".TP\n\\fB", stdout);
    print_roff(f->name);
    printf("\\fR \\fI%s\\fR\n", f->value ? f->value : "");
    const char *before = "(";
    for (const verb *v = VERBS; v->name; v++) {
      if (!(f->commands & v->id)) continue;
      printf("%s%s", before, v->name);
      before = ", ";
    }
    fputs(") ", stdout);
    print_roff(f->help);
    putchar('\n');
  }
}

static void bash_tables(void) {
  for (const verb *v = VERBS; v->name; v++) {
    printf("  commands+=' %s'\n", v->name);
    if (v->id & WITH_GRAPH) printf("  operands[%s]=GRAPH\n", v->name);
    for (const flag *f = FLAGS; f->name; f++)
      if (f->commands & v->id)
        printf("  options[%s]+=' %s' values['%s %s']='%s'\n", v->name, f->name, v->name, f->name,
               f->value ? f->value : "");
  }
}

int main(void) {
  static const struct {
    const char *line;
    void (*fill)(void);
  } BLANKS[] = {{"@TITLE@\n", man_title},        {"@SYNOPSIS@\n", man_synopsis},
                {"@COMMANDS@\n", man_commands},  {"@OPTIONS@\n", man_options},
                {"  # @TABLES@\n", bash_tables}, {NULL, NULL}};
  for (char line[4096]; fgets(line, sizeof line, stdin);) {
    size_t i = 0;
    while (BLANKS[i].line && !equal(BLANKS[i].line, line)) i++;
    if (BLANKS[i].line)
      BLANKS[i].fill();
    else
      fputs(line, stdout);
  }
  return fflush(stdout) != 0;
}
