// Damages fused programs at random, and expects the verifier to object whenever the damage matters.
#include <random>
#include <regex>

#include "tests/verify/hashed_run.h"

namespace test {
namespace {

using std::string;
using std::to_string;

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
