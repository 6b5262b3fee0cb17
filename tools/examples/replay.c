// Queues a hundred replays of a graph, each with its own value of a scalar, and reads the result.
#include <heddle/heddle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char GRAPH[] =
    "heddle: 1\n"
    "scalars: {rate: f32}\n"
    "state: {level: f32}\n"
    "nodes: [map: level = level + rate]\n";

#define TRY(call)                            \
  do {                                       \
    if ((call) != HEDDLE_OK) {               \
      fputs(heddle_error_text(err), stderr); \
      exit(EXIT_FAILURE);                    \
    }                                        \
  } while (0)

int main(void) {
  heddle_error *err;
  heddle_graph *graph;
  heddle_machine *machine;
  heddle_plan *plan;
  heddle_exec *exec;
  uint32_t rate_id, level_id;
  TRY(heddle_graph_parse(GRAPH, strlen(GRAPH), NULL, &graph, &err));
  TRY(heddle_machine_open("auto", NULL, &machine, &err));
  TRY(heddle_compile(graph, machine, NULL, &plan, &err));
  TRY(heddle_plan_find_scalar(plan, "rate", &rate_id, &err));
  TRY(heddle_plan_find_buffer(plan, "level", &level_id, &err));
  TRY(heddle_exec_create(plan, &exec, &err));

  heddle_ticket ticket;
  for (int i = 0; i < 100; i++) {
    float rate = (float)i / 4;
    TRY(heddle_set(exec, rate_id, &rate, sizeof rate, &err));
    TRY(heddle_launch(exec, 0, NULL, &ticket, &err));
  }
  TRY(heddle_wait(exec, ticket, HEDDLE_FOREVER, &err));

  float level;
  TRY(heddle_read(exec, 0, level_id, &level, sizeof level, &err));
  printf("level = %g\n", level);
  heddle_exec_destroy(exec);
  heddle_plan_destroy(plan);
  heddle_machine_destroy(machine);
  heddle_graph_destroy(graph);
}
