// Damages fused programs, and expects the verifier to object whenever the damage matters.
#include <random>
#include <regex>
#include <sstream>

#include "tests/support/random_graph.h"

extern "C" {
#include "engine/ir/loop_nest.h"
#include "engine/passes/passes.h"
#include "engine/verify/verify.h"
}

namespace test {
namespace {

using std::string;
using std::to_string;
using testing::HasSubstr;

// Returns the message of its error, or nothing.
string WithArena(std::function<hd_status(hd_arena *, hd_error *)> work, hd_arena **kept = nullptr) {
  hd_error error = {};
  hd_arena_work call = [](void *context, hd_arena *arena, hd_error *err) {
    return (*static_cast<decltype(work) *>(context))(arena, err);
  };
  string message = hd_arena_run(call, &work, kept, &error) ? hd_error_message(&error) : "";
  hd_error_clear(&error);
  return message;
}

size_t AffineCount(const hd_task &task) {
  const hd_formula &formula = task.map->formula;
  return task.access_count +
         std::count_if(formula.terms, formula.terms + formula.count,
                       [](const hd_term &term) { return term.kind == HD_TERM_INDEX; });
}

bool IsFused(const hd_task &task) { return task.map && task.map->affines; }

// A graph before and after each step of fusion.
class Fusion {
 public:
  explicit Fusion(const string &yaml, const string &devices = "cpu:1")
      : session_(yaml, AsWritten(yaml, devices)), written(session_.plan().program) {
    hd_arena *arena = nullptr;
    WithArena(
        [&](hd_arena *own, hd_error *) {
          fused = hd_fuse(written, own);
          swept = hd_fuse_sweeps(fused, own);
          return HEDDLE_OK;
        },
        &arena);
    arena_.reset(arena);
  }

 private:
  static Config AsWritten(const string &yaml, const string &devices) {
    Config config = RandomGraph::On(devices);
    if (yaml.find("kernels:") == string::npos) config.host_functions.clear();
    config.as_written = true;
    return config;
  }

  Session session_;
  Handle<hd_arena> arena_{nullptr, hd_arena_destroy};

 public:
  const hd_program *written, *fused = nullptr, *swept = nullptr;
};

// A copy of what a step of fusion has made, which may be changed.
class Mutant {
 public:
  struct Map {
    hd_task &task;
    hd_map &map;
    hd_access *accesses;
    hd_affine_access *affines;
    hd_term *terms;
    uint32_t *stored;
    hd_sweeps *sweeps;

    hd_term &First(hd_term_kind kind) const {
      hd_term *end = terms + map.formula.count;
      hd_term *found = std::find_if(terms, end, [&](const hd_term &t) { return t.kind == kind; });
      if (found == end) throw std::logic_error("no such term");
      return *found;
    }
    hd_affine_access &FirstIndex() const { return affines[task.access_count]; }
    void DropLastStore() const {
      uint32_t dropped = map.stored_count--;
      std::copy(affines + dropped + 1, affines + AffineCount(task), affines + dropped);
      std::copy(accesses + dropped + 1, accesses + task.access_count--, accesses + dropped);
      for (hd_term *t = terms; t < terms + map.formula.count; t++) t->id -= t->kind == HD_TERM_LOAD;
    }
  };

  Mutant(const Fusion &fusion, bool of_sweeps)
      : program(of_sweeps ? *fusion.swept : *fusion.fused), fusion_(fusion), of_sweeps_(of_sweeps) {
    program.tasks.items = Copy(program.tasks.items, program.tasks.count);
    program.blocks.items = Copy(program.blocks.items, program.blocks.count);
    program.orders.items = Copy(program.orders.items, program.orders.count);
  }

  hd_task &Task(const string &name) {
    for (uint32_t t = 0; t < program.tasks.count; t++)
      if (string(program.tasks.items[t].name).rfind(name, 0) == 0) return program.tasks.items[t];
    throw std::logic_error("no task " + name);
  }

  Map Edit(const string &name) { return Edit(Task(name)); }
  Map Edit(hd_task &task) {
    hd_map &map = *Copy(task.map, 1);
    Map own = {task,
               map,
               Copy(task.accesses, task.access_count),
               Copy(map.affines, AffineCount(task)),
               Copy(map.formula.terms, map.formula.count),
               Copy(map.stored, map.stored_count),
               map.sweeps ? Copy(map.sweeps, 1) : nullptr};
    task.map = &map;
    task.accesses = own.accesses;
    map.affines = own.affines;
    map.formula.terms = own.terms;
    map.stored = own.stored;
    map.sweeps = own.sweeps;
    return own;
  }

  void Remove(const hd_task &task) {
    auto id = static_cast<uint32_t>(&task - program.tasks.items);
    hd_task *tasks = program.tasks.items;
    std::copy(tasks + id + 1, tasks + program.tasks.count--, tasks + id);
    for (uint32_t b = 0; b < program.blocks.count; b++) {
      hd_control_block &block = program.blocks.items[b];
      for (uint32_t *t : {&block.first, &block.end, &block.task}) *t -= *t != HD_NONE && *t > id;
    }
  }

  string Objection() const {
    return WithArena([&](hd_arena *arena, hd_error *err) {
      return hd_verify_fusion(fusion_.written, of_sweeps_ ? fusion_.fused : &program, &program,
                              arena, err);
    });
  }

  hd_program program;

 private:
  template <typename T>
  T *Copy(const T *items, size_t count) {
    auto copy = std::make_shared<std::vector<T>>(items, items + count);
    copies_.push_back(copy);
    return copy->data();
  }

  const Fusion &fusion_;
  bool of_sweeps_;
  std::vector<std::shared_ptr<void>> copies_;
};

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

// ---- Random graphs

// The slow and obvious answer. Runs a program with a hash for each element, and addresses elements
// as the backends do. Threads run one by one, either first to last or last to first.
class HashedRun {
 public:
  using Memory = std::vector<std::vector<uint64_t>>;

  // What two replays leave in the buffers that last; nothing if an access leaves its view.
  static Memory Results(const hd_program &program, bool backwards) {
    HashedRun run(program, backwards);
    WithArena([&](hd_arena *arena, hd_error *) {
      run.arena_ = arena;
      for (int replay = 0; replay < 2; replay++) run.Round(0);
      return HEDDLE_OK;
    });
    for (uint32_t b = 0; b < program.buffers.count; b++)
      if (program.buffers.items[b].role == HEDDLE_TEMP && program.buffers.items[b].home == HD_NONE)
        run.memory_[b].clear();
    return run.has_strayed_ ? Memory() : run.memory_;
  }

 private:
  HashedRun(const hd_program &program, bool backwards) : program_(program), backwards_(backwards) {
    for (uint32_t b = 0; b < program.buffers.count; b++) {
      memory_.emplace_back(hd_box_volume(&program.buffers.items[b].whole));
      for (size_t i = 0; i < memory_[b].size(); i++) memory_[b][i] = Mix(Mix(1, b), i);
    }
  }

  static uint64_t Mix(uint64_t a, uint64_t b) {
    a = (a * 0x9e3779b97f4a7c15 + b + 1) * 0xbf58476d1ce4e5b9;
    return a ^ a >> 29;
  }

  // The element that is `offset` past the first of the view.
  uint64_t &At(const hd_view &view, int64_t offset, bool may_leave_view = false) {
    const hd_buffer &buffer = program_.buffers.items[view.buffer];
    int64_t flat = offset + static_cast<int64_t>(hd_buffer_offset_bytes(&buffer, &view.box) /
                                                 hd_type_size(buffer.type));
    has_strayed_ |= static_cast<size_t>(flat) >= memory_[view.buffer].size();
    for (int64_t axis = view.box.rank, rest = flat; !may_leave_view && axis-- > 0;
         rest /= buffer.shape.extents[axis]) {
      int64_t index = rest % buffer.shape.extents[axis];
      has_strayed_ |= index < view.box.lo[axis] || index >= view.box.hi[axis];
    }
    return has_strayed_ ? nowhere_ : memory_[view.buffer][flat];
  }

  hd_loop_nest Nest(const hd_access *accesses, uint32_t count, const hd_map *map) {
    std::vector<hd_use> uses(count);
    for (uint32_t a = 0; a < count; a++) uses[a].view = accesses[a].view;
    return hd_nest_make(&program_, uses.data(), count, map, arena_);
  }

  template <typename Action>
  void ForEach(const hd_access &access, Action action) {
    hd_loop_nest nest = Nest(&access, 1, nullptr);
    for (uint64_t i = 0; i < nest.volume; i++) action(At(access.view, hd_nest_offset(&nest, 0, i)));
  }

  // Every element that it writes depends on all that it reads.
  void Opaque(const hd_task &task) {
    uint64_t hash = task.pos.line;
    for (const hd_access *a = task.accesses; a < task.accesses + task.access_count; a++)
      if (a->mode & HD_READ) ForEach(*a, [&](uint64_t &element) { hash = Mix(hash, element); });
    for (const hd_access *a = task.accesses; a < task.accesses + task.access_count; a++)
      if (a->mode & HD_WRITE)
        ForEach(*a, [&](uint64_t &element) { element = hash = Mix(hash, 0); });
  }

  std::vector<uint64_t> Terms(const hd_task &task, const hd_loop_nest &nest, uint64_t element) {
    std::vector<uint64_t> values;
    for (uint32_t i = 0, index = task.access_count; i < task.map->formula.count; i++) {
      const hd_term &term = task.map->formula.terms[i];
      uint64_t hash = Mix(term.kind == HD_TERM_LITERAL ? HD_TERM_CONSTANT : term.kind, term.type);
      if (term.kind <= HD_TERM_CONSTANT) hash = Mix(hash, term.value.u64);
      if (term.kind == HD_TERM_SCALAR) hash = Mix(hash, term.id);
      if (term.kind == HD_TERM_OP) hash = Mix(hash, term.op);
      if (term.kind == HD_TERM_INDEX) hash = Mix(hash, hd_nest_offset(&nest, index++, element));
      if (term.kind == HD_TERM_LOAD)
        hash = At(task.accesses[term.id].view, hd_nest_offset(&nest, term.id, element),
                  task.map->sweeps);
      for (uint32_t arg = 0; arg < hd_term_arity(&term); arg++)
        hash = Mix(hash, values[term.args[arg]]);
      values.push_back(hash);
    }
    return values;
  }

  void Map(const hd_task &task) {
    const hd_map *map = task.map;
    hd_loop_nest nest = Nest(task.accesses, task.access_count, map);
    if (map && map->reduction) ForEach(task.accesses[0], [](uint64_t &sum) { sum = 0; });
    for (uint32_t sweep = 0; sweep < (map && map->sweeps ? map->sweeps->count : 1); sweep++) {
      for (uint64_t i = 0; i < nest.volume; i++) {
        uint64_t element = backwards_ ? nest.volume - 1 - i : i;
        auto at = [&](uint32_t a) -> uint64_t & {
          return At(task.accesses[a].view, hd_nest_offset(&nest, a, element));
        };
        std::vector<uint64_t> values = map ? Terms(task, nest, element) : std::vector{at(1)};
        if (sweep % 2)
          at(1) = values[map->sweeps->other_terms - 1];
        else
          at(0) = map && map->reduction ? at(0) + Mix(element, values.back()) : values.back();
        for (uint32_t s = 0; map && s < map->stored_count; s++) at(s + 1) = values[map->stored[s]];
      }
    }
    if (map && map->sweeps) ForEach(task.accesses[1], [](uint64_t &undefined) { undefined = 0; });
    if (task.kind == HD_TASK_CONDITION) holds_ = At(task.accesses[0].view, 0) & 1;
  }

  void Block(uint32_t id) {
    const hd_control_block &block = program_.blocks.items[id];
    bool holds = holds_;
    if (block.kind == (holds ? HD_BLOCK_ELSE : HD_BLOCK_THEN)) return;
    for (uint64_t r = 0; r < block.rounds && (holds_ || block.kind != HD_BLOCK_WHILE); r++)
      Round(id);
    holds_ = holds;
  }

  void Round(uint32_t id) {
    for (uint32_t t = program_.blocks.items[id].first; t < program_.blocks.items[id].end; t++) {
      const hd_task &task = program_.tasks.items[t];
      if (task.kind == HD_TASK_BLOCK) {
        Block(task.inner);
        t = program_.blocks.items[task.inner].end - 1;
      } else if (task.map || task.kind == HD_TASK_COPY) {
        Map(task);
      } else {
        Opaque(task);
      }
    }
  }

  const hd_program &program_;
  bool backwards_, holds_ = false, has_strayed_ = false;
  Memory memory_;
  uint64_t nowhere_ = 0;
  hd_arena *arena_ = nullptr;
};

class Dice {
 public:
  explicit Dice(uint32_t seed) : random_(seed) {}
  uint32_t Below(size_t end) { return random_() % end; }
  int Step() { return Below(2) ? 1 : -1; }

 private:
  std::mt19937 random_;
};

// Graphs over a few like buffers, so that most nodes can be fused, with loops of stencils.
class DenseGraph {
 public:
  explicit DenseGraph(uint32_t seed) : dice_(seed) {}

  string Yaml() {
    return R"(heddle: 1
state: {a: &grid "u32[5, 5]", b: *grid}
temps: {c: *grid, d: *grid, e: *grid, between: "u32[3, 4]"}
nodes: [map: c = a + 1, map: d = 2, map: e = index(), )" +
           Nodes(3 + dice_.Below(8), 0) + "]";
  }

 private:
  string Name() { return string(1, "abcdecde"[dice_.Below(8)]); }
  string NameBut(const string &other) {
    string name = Name();
    return name == other ? NameBut(other) : name;
  }
  string Slice(uint32_t extent) {
    uint32_t first = dice_.Below(6 - extent);
    return to_string(first) + ":" + to_string(first + extent);
  }
  string Part(uint32_t rows, uint32_t columns) {
    string first = Slice(rows);
    return "[" + first + ", " + Slice(columns) + "]";
  }

  string Map() {
    uint32_t rows = dice_.Below(4) ? 5 : 4, columns = dice_.Below(6) ? 5 : 3;
    string name = Name(), target = name + Part(rows, columns);
    string value = dice_.Below(3) ? "u32(index())" : target;
    for (uint32_t count = dice_.Below(3); count > 0; count--) {
      value += " * 3 + " + (dice_.Below(2) && latest_ != name ? latest_ : NameBut(name));
      value += Part(dice_.Below(6) ? rows : 1, columns);
    }
    latest_ = name;
    return "map: '" + target + " = " + value + "'";
  }

  string Stencil(const string &to, const string &from, const string &part, const string &third) {
    string value = from + Part(3, 4);
    if (!dice_.Below(6)) return "copy: {from: '" + value + "', to: '" + to + part + "'}";
    if (dice_.Below(2)) value += " * " + from + Part(3, 4);
    if (dice_.Below(2)) value += " + " + third + Part(1, 4) + " + u32(index())";
    if (dice_.Below(3)) return "map: '" + to + part + " = " + value + "'";
    return "map: ['between = " + value + "', '" + to + part + " = between + u32(index(0))']";
  }

  string Stencils() {
    string first = Name(), second = NameBut(first), third = NameBut(first), part = Part(3, 4);
    while (third == second) third = NameBut(first);
    string there = Stencil(first, second, part, third), back = Stencil(second, first, part, third);
    return "repeat: " + to_string(1 + dice_.Below(24)) + ", nodes: [" + there + ", " + back + "]";
  }

  string Node(int depth) {
    uint32_t kind = dice_.Below(20);
    string name = Name(), other = NameBut(name);
    if (kind == 0) return "copy: {from: " + latest_ + ", to: " + NameBut(latest_) + "}";
    if (kind == 1) return "reduce: '" + NameBut(latest_) + "[1] = sum(" + latest_ + ", axis=1)'";
    if (kind == 2) return "cost: 1us, map: " + name + " = " + other;
    if (kind == 3 && depth < 2) return Stencils();
    if (kind > 6 || depth == 2) return Map();
    string condition = "'" + latest_ + "[1, 2] & 1'",
           body = ", nodes: [" + Nodes(3, depth + 1) + "]";
    if (kind == 4) return "repeat: 2" + body;
    if (kind == 5) return "while: " + condition + ", max: 2, on_max: continue" + body;
    return "if: " + condition + body + ", else: [" + Nodes(2, depth + 1) + "]";
  }

  string Nodes(uint32_t count, int depth) {
    string nodes;
    while (count-- > 0) nodes += "{" + Node(depth) + "},\n  ";
    return nodes;
  }

  Dice dice_;
  string latest_ = "e";
};

void DamageTerm(const Mutant::Map &m, Dice &dice) {
  uint32_t id = dice.Below(m.map.formula.count);
  hd_term &term = m.terms[id];
  if (term.kind == HD_TERM_LOAD)
    term.id = dice.Below(m.task.access_count);
  else if (hd_term_arity(&term))
    term.args[dice.Below(hd_term_arity(&term))] = dice.Below(id);
  else
    term.value.u32++;
}

void DamageAccess(const Mutant::Map &m, uint32_t buffer_count, Dice &dice) {
  hd_view &view = m.accesses[dice.Below(m.task.access_count)].view;
  hd_affine_access &affine = m.affines[dice.Below(AffineCount(m.task))];
  uint32_t axis = dice.Below(2);
  int step = dice.Step();
  switch (dice.Below(6)) {
    case 0: view.buffer = dice.Below(buffer_count); break;
    case 1: view.box.lo[axis] += step; [[fallthrough]];
    case 2: view.box.hi[axis] += step; break;
    case 3: affine.start += step; break;
    case 4: affine.strides[axis] *= dice.Below(3); break;
    default: std::swap(affine.strides[0], affine.strides[1]);
  }
}

void DamageAtRandom(Mutant &mutant, hd_task &task, Dice &dice) {
  Mutant::Map m = mutant.Edit(task);
  uint32_t kind = dice.Below(6);
  if (kind == 0 && m.sweeps)
    m.sweeps->count += 2 * dice.Step();
  else if (kind == 1 && m.sweeps)
    mutant.program.blocks.items[task.block].rounds += dice.Step();
  else if (kind == 0 && m.map.stored_count)
    m.DropLastStore();
  else if (kind == 1 && m.map.stored_count)
    m.stored[0] = dice.Below(m.map.formula.count);
  else if (kind == 2)
    DamageTerm(m, dice);
  else
    DamageAccess(m, mutant.program.buffers.count, dice);
}

struct Tally {
  uint32_t objected = 0, harmless = 0;
};

// The step must be accepted, and so may only mutants that give the same results.
void TryMutants(const Fusion &fusion, bool of_sweeps, Dice &dice, Tally &tally) {
  const hd_program &good = of_sweeps ? *fusion.swept : *fusion.fused;
  std::vector<uint32_t> targets;
  for (uint32_t t = 0; t < good.tasks.count; t++)
    if (IsFused(good.tasks.items[t]) && (!of_sweeps || good.tasks.items[t].map->sweeps))
      targets.push_back(t);
  if (targets.empty()) return;
  HashedRun::Memory wanted = HashedRun::Results(*fusion.written, false);
  ASSERT_FALSE(wanted.empty());
  ASSERT_EQ(Mutant(fusion, of_sweeps).Objection(), "");
  ASSERT_EQ(HashedRun::Results(good, true), wanted);
  for (int i = 0; i < 12; i++) {
    Mutant mutant(fusion, of_sweeps);
    DamageAtRandom(mutant, mutant.program.tasks.items[targets[dice.Below(targets.size())]], dice);
    bool objects = !mutant.Objection().empty();
    ++(objects ? tally.objected : tally.harmless);
    ASSERT_TRUE(objects || HashedRun::Results(mutant.program, i % 2) == wanted) << "mutant " << i;
  }
}

TEST(RandomFusions, PassOnlyMutantsThatGiveTheSameResults) {
  Tally of_maps, of_sweeps;
  for (uint32_t seed = 0; seed < Scaled(150) && !HasFailure(); seed++) {
    string yaml =
        seed % 3 ? DenseGraph(seed).Yaml()
                 : std::regex_replace(RandomGraph(seed, 1).yaml, std::regex(", cost: .ms"), "");
    SCOPED_TRACE(yaml);
    Fusion fusion(yaml);
    Dice dice(seed);
    TryMutants(fusion, false, dice, of_maps);
    TryMutants(fusion, true, dice, of_sweeps);
  }
  EXPECT_GT(of_maps.objected, of_maps.harmless);
  EXPECT_GT(of_sweeps.objected, of_sweeps.harmless);
}

}  // namespace
}  // namespace test
