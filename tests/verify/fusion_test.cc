// Damages fused programs in chosen ways, and expects the verifier to name each.
#include <sstream>

#include "tests/verify/fusion_mutant.h"

namespace test {
namespace {

using std::string;
using std::to_string;
using testing::HasSubstr;

string Graph(const string &nodes) {
  return R"(heddle: 1
scalars: {gain: f32, bias: f32}
inputs: {x: "f32[8, 8]", w: "f32[8, 8]"}
outputs: {y: "f32[8, 8]", z: "f32[8, 8]", total: f32}
temps: {t: "f32[8, 8]", u: "f32[8, 8]", narrow: "f16[8, 8]", placed: {type: "f32[8, 8]", device: 0}}
nodes: [)" +
         nodes + "]";
}

using Damage = std::function<void(Mutant &)>;

string ObjectionTo(const string &nodes, const Damage &damage, const string &devices = "cpu:1") {
  Fusion fusion(Graph(nodes), devices);
  Mutant mutant(fusion, fusion.swept != fusion.fused);
  EXPECT_EQ(mutant.Objection(), "");
  damage(mutant);
  return mutant.Objection();
}

// Fuses one graph, and holds the result against another that has the same tasks.
string ObjectionToFusingAs(const string &nodes, const string &fused_nodes) {
  Fusion truth(Graph(nodes)), other(Graph(fused_nodes));
  Mutant mutant(other, other.swept != other.fused);
  hd_program written = *other.written, fused = *other.fused;
  written.tasks = truth.written->tasks;
  std::vector<hd_task> tasks(fused.tasks.items, fused.tasks.items + fused.tasks.count);
  auto take_true_task = [&](hd_task &task) {
    hd_ids members = task.members;
    if (!IsFused(task)) task = written.tasks.items[members.items[0]];
    task.members = members;
  };
  std::for_each(tasks.begin(), tasks.end(), take_true_task);
  std::for_each_n(mutant.program.tasks.items, mutant.program.tasks.count, take_true_task);
  fused.tasks.items = tasks.data();
  return WithArena([&](hd_arena *arena, hd_error *err) {
    return hd_verify_fusion(&written, &fused, &mutant.program, arena, err);
  });
}

// ---- Fused maps

constexpr char kChain[] = R"(
    {name: a, map: t = x * 3 + gain + index()},
    {name: b, map: "y[1:] = t[:-1] - w[0]"})";

TEST(FusedMaps, NeedTheTermsOfTheirNodes) {
  const Damage damages[] = {[](Mutant &m) { m.Edit("a + b").First(HD_TERM_OP).op = HD_OP_ADD; },
                            [](Mutant &m) { m.Edit("a + b").First(HD_TERM_OP).type = HEDDLE_F64; },
                            [](Mutant &m) { m.Edit("a + b").First(HD_TERM_LITERAL).value.f32 = 4; },
                            [](Mutant &m) { m.Edit("a + b").First(HD_TERM_SCALAR).id = 1; },
                            [](Mutant &m) { m.Edit("a + b").First(HD_TERM_LOAD).id = 2; },
                            [](Mutant &m) { m.Edit("a + b").FirstIndex().start++; },
                            [](Mutant &m) { m.Edit("a + b").FirstIndex().strides[0]--; },
                            [](Mutant &m) { m.Edit("a + b").map.formula.count--; },
                            [](Mutant &m) {
                              uint32_t *args = m.Edit("a + b").First(HD_TERM_OP).args;
                              std::swap(args[0], args[1]);
                            }};
  for (const Damage &damage : damages)
    EXPECT_THAT(ObjectionTo(kChain, damage), HasSubstr("'a + b' gives 'y' other values"));
}

TEST(FusedMaps, StillConvertWhatTheyDoNotStore) {
  EXPECT_THAT(ObjectionToFusingAs("map: narrow = x, map: y = narrow", "map: t = x, map: y = t"),
              HasSubstr("other values"));
}

TEST(FusedMaps, TouchWhatTheyDeclare) {
  const Damage damages[] = {[](Mutant &m) { m.Edit("a + b").affines[1].start = 8; },
                            [](Mutant &m) { m.Edit("a + b").affines[1].strides[0] = 7; },
                            [](Mutant &m) { m.Edit("a + b").affines[2].strides[0] = 8; },
                            [](Mutant &m) { m.Edit("a + b").affines[0].strides[1] = 0; },
                            [](Mutant &m) { m.Edit("a + b").accesses[1].view.box.hi[0]--; }};
  for (const Damage &damage : damages)
    EXPECT_THAT(ObjectionTo(kChain, damage), HasSubstr("other elements than it declares"));
}

TEST(FusedMaps, ReadTheElementsThatTheirNodesRead) {
  EXPECT_THAT(ObjectionTo(kChain,
                          [](Mutant &m) {
                            hd_box &box = m.Edit("a + b").accesses[1].view.box;
                            box.lo[0]++;
                            box.hi[0]++;
                          }),
              HasSubstr("other values"));
  EXPECT_THAT(ObjectionTo("{name: a, map: t = -x}, map: y = -t",
                          [](Mutant &m) {
                            int64_t *strides = m.Edit("a").affines[1].strides;
                            std::swap(strides[0], strides[1]);
                          }),
              HasSubstr("other values"));
}

TEST(FusedMaps, DoNotMovePastAWriter) {
  const string first = "map: t = -z, {cost: 1us, map: '", last = " = w[3]'}, map: y = -t";
  EXPECT_EQ(ObjectionToFusingAs(first + "u[1]" + last, first + "u[2]" + last), "");
  EXPECT_THAT(ObjectionToFusingAs(first + "z[1]" + last, first + "u[1]" + last),
              HasSubstr("gives 'y' other values"));
  EXPECT_THAT(ObjectionToFusingAs(first + "t[1]" + last, first + "u[1]" + last),
              HasSubstr("gives 'y' other values"));
}

TEST(FusedMaps, DoNotMoveAStorePastItsReader) {
  const string first = "map: z = -x, {name: r, cost: 1us, map: 'total = ", last = "'}, map: y = -z";
  EXPECT_THAT(ObjectionToFusingAs(first + "z[1, 1]" + last, first + "x[1, 1]" + last),
              HasSubstr("changes values of 'z' that 'r' reads"));
}

TEST(FusedMaps, DoNotReadWhatAnotherThreadWrites) {
  EXPECT_THAT(ObjectionTo("{name: a, map: t = -z}, map: 'y[1:] = t[:-1]'",
                          [](Mutant &m) {
                            hd_access *accesses = m.Edit("a").accesses;
                            accesses[1].view.buffer = accesses[0].view.buffer;
                          }),
              HasSubstr("another of its threads"));
}

TEST(FusedMaps, KeepTheirReduction) {
  EXPECT_THAT(ObjectionTo("{name: a, map: t = -x}, reduce: total = sum(t)",
                          [](Mutant &m) { m.Edit("a").map.reduction = nullptr; }),
              HasSubstr("does not take the place"));
}

TEST(FusedMaps, StoreAllThatIsNeededLater) {
  const string pair = "{name: a, map: t = -x}, map: y = -t", reader = "{name: r, map: z = z + t}";
  const string fill = "{map: t = 0, cost: 1us}, ", branch = "{if: gain > 0, nodes: [";
  const string graphs[] = {pair + ", {repeat: 2, nodes: [" + reader + "]}",
                           fill + "{repeat: 2, nodes: [" + reader + ", " + pair + "]}",
                           fill + branch + pair + "]}, " + reader,
                           fill + branch + "], else: [" + pair + "]}, " + reader,
                           pair + ", " + branch + "map: t = 0]}, " + reader,
                           pair + ", {while: gain > 0, max: 2, nodes: [map: t = 0]}, " + reader,
                           pair + ", {repeat: 2, nodes: [map: 't[1:] = 0']}, " + reader};
  for (const string &nodes : graphs)
    EXPECT_THAT(ObjectionTo(nodes, [](Mutant &m) { m.Edit("a").DropLastStore(); }),
                HasSubstr("loses values of 't' that 'r' reads"))
        << nodes;
  for (const char *nodes :
       {"{name: a, map: z = -x}, map: y = -z", "{name: a, map: placed = -x}, map: y = -placed"})
    EXPECT_THAT(ObjectionTo(nodes, [](Mutant &m) { m.Edit("a").DropLastStore(); }),
                HasSubstr("must end with"));
}

TEST(FusedMaps, NeedNotStoreWhatEveryPathOverwrites) {
  Fusion fusion(Graph(R"({name: a, map: t = -x}, map: y = -t,
      {if: gain > 0, nodes: [map: t = 0], else: [map: t = 1]}, map: z = t)"));
  Mutant mutant(fusion, false);
  EXPECT_EQ(mutant.Task("a").map->stored_count, 0);
  EXPECT_EQ(mutant.Objection(), "");
}

TEST(FusedMaps, KeepTasksBlocksOrdersAndPins) {
  const string nodes = R"({name: first, map: z = w}, {repeat: 3, nodes: [map: total = total + 1]},
      {name: a, map: t = -x, device: 1, after: first}, {map: y = -t, device: 1})";
  const std::pair<Damage, const char *> cases[] = {
      {[](Mutant &m) { m.Remove(m.Task("first")); }, "'first' is lost"},
      {[](Mutant &m) { m.program.blocks.items[1].rounds++; }, "changes a block"},
      {[](Mutant &m) { m.program.blocks.items[1].end++; }, "changes a block"},
      {[](Mutant &m) { m.program.orders.count = 0; }, "the order of 'a' after 'first'"},
      {[](Mutant &m) { m.program.orders.items[0].to--; }, "the order of 'a' after 'first'"},
      {[](Mutant &m) { m.Task("a").device = 0; }, "may run"},
      {[](Mutant &m) { m.Task("a").block = 1; }, "does not take the place"},
      {[](Mutant &m) { m.Task("first").map = nullptr; }, "does not take the place"}};
  for (const auto &[damage, objection] : cases)
    EXPECT_THAT(ObjectionTo(nodes, damage, "cpu:2"), HasSubstr(objection));
}

// Each node doubles the places at which the first is needed, but its value is the same at all.
TEST(FusedMaps, AreProvedOnceForAValueThatIsTheSameEverywhere) {
  std::ostringstream temps, nodes;
  for (int i = 0; i < 30; i++) temps << "t" << i << ": 'f32[" << (1 << 30) + 1 - (1 << i) << "]', ";
  for (int i = 0; i < 29; i++)
    nodes << "map: 't" << i + 1 << " = t" << i << "[:-" << (1 << i) << "] + t" << i << "["
          << (1 << i) << ":]', ";
  Session session("heddle: 1\nscalars: {gain: f32}\noutputs: {y: f32}\ntemps: {" + temps.str() +
                  "}\nnodes: [map: t0 = gain, " + nodes.str() + "map: 'y = t29[0]']");
  EXPECT_EQ(session.plan().program->tasks.count, 1);
}

// ---- Sweeps

string Loop(int rounds) {
  return "{map: t = x, cost: 1us}, {repeat: " + to_string(rounds) + R"(, nodes: [
      {name: there, map: 't[1:-1, 1:-1] = y[:-2, 1:-1] + y[1:-1, 2:] * w[1:-1, 1:-1] + index()'},
      {name: back, map: 'y[1:-1, 1:-1] = t[2:, 1:-1] - t[1:-1, :-2]'}]})";
}

TEST(Sweeps, AddUpToTheRoundsOfTheLoop) {
  const Damage damages[] = {[](Mutant &m) { m.Edit("there").sweeps->count -= 2; },
                            [](Mutant &m) { m.program.blocks.items[1].rounds++; },
                            [](Mutant &m) { m.program.blocks.items[1].rounds--; },
                            [](Mutant &m) { m.program.blocks.items[1].rounds = 0; },
                            [](Mutant &m) { m.Remove(HD_LAST(m.program.tasks)); }};
  for (const Damage &damage : damages)
    EXPECT_THAT(ObjectionTo(Loop(101), damage), HasSubstr("wrong number of sweeps"));
  EXPECT_THAT(ObjectionTo(Loop(101), [](Mutant &m) { m.Edit("there").sweeps->count--; }),
              HasSubstr("odd number"));
}

TEST(Sweeps, DoWhatTheirLoopDoes) {
  const Damage damages[] = {
      [](Mutant &m) { m.Edit("there").First(HD_TERM_OP).op = HD_OP_MUL; },
      [](Mutant &m) { m.Edit("there").FirstIndex().start++; },
      [](Mutant &m) { m.Edit("there").sweeps->other_terms++; },
      [](Mutant &m) { m.Edit("there").sweeps->reach[0][1] = 0; },
      [](Mutant &m) { m.Edit("there").sweeps->halos[1].lo[0]++; },
      [](Mutant &m) { std::swap(m.program.tasks.items[2], m.program.tasks.items[3]); },
      [](Mutant &m) {
        Mutant::Map kernel = m.Edit("there");
        kernel.affines[kernel.sweeps->first_operand].start--;
      }};
  for (const Damage &damage : damages)
    EXPECT_THAT(ObjectionTo(Loop(101), damage), HasSubstr("other sweeps than its loop"));
}

TEST(Sweeps, DeclareTheirHalosAndFitTheirTiles) {
  const std::pair<Damage, const char *> cases[] = {
      {[](Mutant &m) { m.Edit("there").accesses[2].view.box.lo[0]++; }, "than it declares"},
      {[](Mutant &m) { m.Edit("there").accesses[3].view.box.hi[1]--; }, "than it declares"},
      {[](Mutant &m) { m.Edit("there").accesses[1].mode = HD_READ; }, "than it declares"},
      {[](Mutant &m) { m.Edit("there").sweeps->halos[0].lo[0]--; }, "than it declares"},
      {[](Mutant &m) { m.Edit("there").sweeps->reach[1][0] = 32; }, "all margin"}};
  for (const auto &[damage, objection] : cases)
    EXPECT_THAT(ObjectionTo(Loop(101), damage), HasSubstr(objection));
}

TEST(Sweeps, LeaveUndefinedOnlyWhatIsDead) {
  const string reads_edge = Loop(101) + ", {name: r, map: 'total = t[0, 3]'}";
  EXPECT_EQ(ObjectionToFusingAs(Loop(101) + ", map: 'total = t[7, 3]'", reads_edge), "");
  EXPECT_THAT(ObjectionToFusingAs(Loop(101) + ", {name: r, map: 'total = t[1, 3]'}", reads_edge),
              HasSubstr("loses values of 't' that 'r' reads"));
}

}  // namespace
}  // namespace test
