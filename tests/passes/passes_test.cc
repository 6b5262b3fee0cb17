// What the passes decide, read from finished plans.
#include <cmath>
#include <sstream>

#include "tests/support/session.h"

namespace test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

Config Unfused(int device_count) {
  Config config;
  config.devices = "cpu:" + std::to_string(device_count);
  config.as_written = true;
  return config;
}

class Plan {
 public:
  Plan(const std::string &yaml, int device_count)
      : session_("heddle: 1\n" + yaml, Unfused(device_count)) {}

  const hd_plan *operator->() const { return &session_.plan(); }
  std::string Text() const { return session_.Render("steps"); }

  // The text of each transfer, with its indentation: two spaces, and two more for each loop.
  std::vector<std::string> Transfers() const {
    std::vector<std::string> found;
    std::istringstream lines(Text());
    for (std::string line; std::getline(lines, line);)
      if (line.find("  copy ") != std::string::npos)
        found.push_back(line.substr(0, line.find(" (")));
    return found;
  }

  uint32_t DeviceOf(const std::string &name) const {
    for (uint32_t t = 0; t < (*this)->program->tasks.count; t++)
      if (name == (*this)->program->tasks.items[t].name) return (*this)->assignments[t].device;
    throw std::logic_error("no task " + name);
  }

  // "a>b" for each edge inside a segment.
  std::vector<std::string> Edges() const {
    std::vector<std::string> edges;
    const hd_steps &steps = (*this)->steps;
    for (uint32_t s = 0; s < steps.count; s++)
      for (uint32_t i = 0; i < steps.items[s].preds.count; i++)
        edges.push_back(NameOf(steps.items[steps.items[s].preds.items[i]]) + ">" +
                        NameOf(steps.items[s]));
    return edges;
  }

  std::vector<uint32_t> SegmentDevices() const {
    std::vector<uint32_t> devices;
    for (uint32_t s = 0; s < (*this)->segments.count; s++)
      devices.push_back((*this)->segments.items[s].device);
    return devices;
  }

 private:
  std::string NameOf(const hd_step &step) const {
    return step.tasks.count ? (*this)->program->tasks.items[step.tasks.items[0]].name : "?";
  }

  Session session_;
};

TEST(Dependences, ComeFromRegionsNotFromBuffers) {
  Plan plan(R"(
outputs: {a: "f32[8]", b: "f32[4]"}
nodes:
  - {name: left, map: "a[:4] = 1"}
  - {name: right, map: "a[4:] = 2"}
  - {name: read, map: "b = a[:4]"}
  - {name: after_read, map: "a[3] = 3"}
  - {name: after_write, map: "a[7] = 4"}
)",
            1);
  EXPECT_THAT(plan.Edges(),
              UnorderedElementsAre("left>read", "read>after_read", "right>after_write"));
}

TEST(Dependences, AfterMayPointEitherWayAndPassesThroughANodeWithNoWork) {
  Plan plan(R"(
outputs: {y: "f32[6]"}
nodes:
  - {name: first, map: "y[0] = 1", after: nothing}
  - {name: nothing, map: "y[1:1] = 1", after: "link[2]"}
  - for: p in range(3)
    nodes: [{name: link, map: "y[p + 1] = 1", after: "link[p - 1]"}]
)",
            1);
  EXPECT_THAT(plan.Edges(),
              UnorderedElementsAre("link[0]>link[1]", "link[1]>link[2]", "link[2]>first"));
}

TEST(Dependences, ANodeMayWaitForALaterLoop) {
  Plan plan(R"(
outputs: {x: f32, y: f32}
nodes:
  - {name: last, map: x = 1, after: loop}
  - {name: loop, repeat: 3, nodes: [{name: inside, map: y = y + 1}]}
)",
            1);
  EXPECT_LT(plan.Text().find("inside"), plan.Text().find("last"));
}

TEST(Dependences, ManyReadersOfManyWritersNeedFewEdges) {
  Plan plan(R"(
params: {n: 2000}
temps: {x: "f32[n]"}
outputs: {y: "f32[n, n]"}
nodes:
  - {for: i in range(n), nodes: [map: "x[i] = i"]}
  - {for: i in range(n), nodes: [map: "y[i] = x"]}
  - {for: i in range(n), nodes: [map: "x[i] = 0"]}
)",
            1);
  EXPECT_LT(plan.Edges().size(), 8 * 2000U);
}

TEST(Expansion, DoesNotGrowWithRounds) {
  Plan plan(
      "state: {x: f32}\nnodes: [{repeat: 1e15, nodes: [{repeat: 1e15, nodes: [map: x = x + 1]}]}]",
      2);
  EXPECT_EQ(plan->steps.count, 1U);
}

TEST(Expansion, WorksOutConstantsAsCDoes) {
  const std::pair<std::string, double> cases[] = {
      {"abs(-7) + ~5", 7 + ~5},
      {"(12 & 10) * 100 + (12 | 10)", (12 & 10) * 100 + (12 | 10)},
      {"abs(-0.5) + min(1.5, 2) * max(1.5, 4)", 0.5 + 1.5 * 4},
      {"fma(0.1, 10, -1)", std::fma(0.1, 10, -1)},
      {"(2 <= 2) + 2 * (1 >= 2) + 4 * (1 != 2) + 8 * !3 + 16 * !0", 1 + 4 + 16},
      {"isnan(1.5) + isinf(2) + isnan(1j) + isinf(1j)", 0},
      {"i8(-2.9) + 10 * bool(0.5)", -2 + 10},
      {"sizes[i32(1.5)]", 20},
  };
  for (const auto &[text, expected] : cases) {
    Plan plan(
        "params: {sizes: [10, 20]}\nscalars: {s: {type: f64, init: '" + text + "'}}\nnodes: []", 1);
    EXPECT_EQ(plan->program->scalars.items[0].init.f64, expected) << text;
  }
}

TEST(Expansion, TakesAnItemOfAListByACastIndexInAMap) {
  Session session(
      "{heddle: 1, params: {p: [3, 7]}, outputs: {y: i32}, nodes: [map: 'y = p[i32(1.5)]']}");
  session.Replay();
  EXPECT_THAT(session.Read<int32_t>("y"), ElementsAre(7));
}

TEST(Expansion, RefusesWhatHasNoMeaningWithItsPosition) {
  const std::string buffers =
      "outputs: {y: f32, a: 'u8[1 << 23, 1]', b: 'u8[1 << 23]'}, temps: {t: f32}, ";
  const std::string kernel = "kernels: {k: {args: [inout f32 p]}}, nodes: [{kernel: k, args: [t], ";
  const std::pair<std::string, std::string> cases[] = {
      {"params: {p: 1 << 64}, nodes: []", "a shift's count"},
      {"params: {p: 1.5 & 1}, nodes: []", "integers"},
      {"kernels: {k: {args: [in i32 p]}}, nodes: [{kernel: k, args: [y], threads: 1}]",
       "points to i32, but 'y' holds f32"},
      {"nodes: [{for: i in range(2), nodes: [{repeat: 2, nodes: [{name: s, map: b = 1, after: 's[i "
       "- 1]'}]}]}]",
       "to reach 's[0]'"},
      {"params: {p: exp(1000)}, nodes: []", "not a finite number"},
      {"params: {p: u8(256)}, nodes: []", "256 is out of range for u8"},
      {"scalars: {s: {type: i32, init: 'stride(b, 0)'}}, nodes: []",
       "until the buffers are declared"},
      {"kernels: {k: {code: '#', defines: {A: 2 * INFINITY}}}, nodes: []",
       "must be a finite number"},
      {"nodes: [map: y = index(0)]", "has no axes"},
      {"nodes: [reduce: y = sum(a * b)]", "more than 2^44 elements"},
      {"nodes: [{map: b = 1, split: 5e6}]", "more than 4000000 nodes"},
      {kernel + "threads: 1, shared: 1 << 20}]", "shared bytes"},
      {kernel + "grid: [8, 8], block: 1, cluster: [8, 4]}]", "at most 16 blocks, not 32"},
      {kernel + "threads: 1}]", "declare the argument 'out'"},
  };
  for (const auto &[text, cause] : cases) {
    std::string yaml = ("{heddle: 1, " + buffers).append(text).append("}");
    Failure failure = FailureOf([&] { Session session(yaml); });
    EXPECT_THAT(failure.what(), HasSubstr(cause));
    EXPECT_EQ(failure.status, HEDDLE_INVALID) << text;
    EXPECT_GT(failure.column, buffers.size()) << text;
  }
}

TEST(Kernels, AreHeldAgainstTheVariablesOfTheirCode) {
  WriteFile("count.ptx", R"(
.version 8.0
.target sm_90
.address_size 64
.global .u32 count;
.visible .entry k() { red.global.add.u32 [count], 1; ret; }
)");
  auto refusal = [](const std::string &rest) -> std::string {
    return FailureOf([&] { Plan plan("kernels: {k: {file: count.ptx" + rest, 2); }).what();
  };
  EXPECT_THAT(refusal(", symbols: [in f64 count]}}\nnodes: []"), HasSubstr("does not hold f64"));
  EXPECT_THAT(
      refusal("}}\nnodes: [{for: d in range(2), nodes: [{kernel: k, threads: 1, device: d}]}]"),
      HasSubstr("share the global variable 'count'"));
}

TEST(Placement, KeepsASmallGraphOnOneDevice) {
  Plan plan("outputs: {y: 'f32[4096]'}\nnodes: [{map: y = 1, split: devices}]", 8);
  EXPECT_THAT(plan.SegmentDevices(), ElementsAre(0));
}

TEST(Placement, SpreadsLargeTasksAndFollowsTheirData) {
  Plan plan(R"(
outputs: {a: "f32[1e8]", b: "f32[1e8]"}
nodes:
  - {name: make_a, map: a = 1}
  - {name: make_b, map: b = 2}
  - {name: use_b, map: b = b + 1}
  - {name: use_a, map: a = a + 1}
)",
            4);
  EXPECT_NE(plan.DeviceOf("make_a"), plan.DeviceOf("make_b"));
  EXPECT_THAT(plan.Transfers(), IsEmpty());
}

TEST(Placement, UsesTheCostOfEachDevice) {
  Plan plan(R"(
outputs: {a: f32, b: f32}
nodes:
  - {name: a, map: a = 1, cost: [9ms, 9ms, 1ms]}
  - {name: b, map: b = 1, cost: [9ms, 1ms, 9ms]}
)",
            3);
  EXPECT_EQ(plan.DeviceOf("a"), 2U);
  EXPECT_EQ(plan.DeviceOf("b"), 1U);
}

TEST(Placement, WeighsEveryRoundOfALoopAgainstOneMove) {
  const std::string graph = R"(
outputs: {y: "f32[2, 1e8]"}
nodes:
  - {map: y = 1, device: 0}
  - {repeat: rounds, nodes: [{name: step, map: y = y + 1, split: 2, cost: 100us}]}
)";
  EXPECT_THAT(Plan("params: {rounds: 1}" + graph, 2).Transfers(), IsEmpty());
  EXPECT_EQ(Plan("params: {rounds: 1000}" + graph, 2).Transfers().size(), 1U);
}

TEST(Routing, MovesOnlyWhatAReaderLacks) {
  Plan plan(R"(
temps: {t: "f32[10]"}
outputs: {a: "f32[4]", b: "f32[6]"}
nodes:
  - {map: t = 1, device: 0}
  - {map: "a = t[2:6]", device: 1}
  - {map: "b = t[3:9] + a[0]", device: 1}
)",
            2);
  EXPECT_THAT(plan.Transfers(), ElementsAre("  copy t[2:6] 0 -> 1", "  copy t[6:9] 0 -> 1"));
}

TEST(Routing, MovesWhatALoopOnlyReadsBeforeTheLoop) {
  Plan plan(R"(
temps: {fixed: f32, changing: f32}
outputs: {y: f32}
nodes:
  - {map: fixed = 1, device: 0}
  - repeat: 9
    nodes:
      - {map: changing = fixed, device: 0}
      - {map: y = y + fixed + changing, device: 1}
)",
            2);
  EXPECT_THAT(plan.Transfers(), ElementsAre("  copy fixed 0 -> 1", "    copy changing 0 -> 1"));
}

TEST(Routing, LeavesInputsAndStateWhereTheyAreUsedUnlessTheyArePinned) {
  const std::string nodes = "nodes: [{map: s = s + x, device: 1}]";
  EXPECT_THAT(Plan("inputs: {x: f32}\nstate: {s: f32}\n" + nodes, 2).Transfers(), IsEmpty());
  EXPECT_THAT(
      Plan("inputs: {x: {type: f32, device: 0}}\nstate: {s: {type: f32, device: 0}}\n" + nodes, 2)
          .Transfers(),
      UnorderedElementsAre("  copy x 0 -> 1", "  copy s 0 -> 1", "  copy s 1 -> 0"));
}

TEST(Segments, WorkThatComesBackNeedsASecondGraph) {
  Plan plan(R"(
outputs: {a: f32, b: f32, c: f32, other: f32}
nodes:
  - {map: a = 1, device: 0}
  - {map: b = a, device: 1}
  - {map: c = b, device: 0}
  - {map: other = 1, device: 1}
)",
            2);
  EXPECT_THAT(plan.SegmentDevices(), ElementsAre(0, 1, 0));
}

TEST(Segments, WorkThatOnlyGoesForwardNeedsOneGraphOnEachDevice) {
  Plan plan(R"(
outputs: {x: "f32[3, 5]"}
nodes:
  - for: i in range(5)
    nodes:
      - {map: "x[0, i] = i", device: 2}
      - {map: "x[1, i] = x[0, i]", device: 0}
      - {map: "x[2, i] = x[1, i]", device: 1}
)",
            3);
  EXPECT_THAT(plan.SegmentDevices(), ElementsAre(2, 0, 1));
  EXPECT_THAT(plan.Text(), HasSubstr("of the round before"));
}

TEST(Packing, GivesADeviceOnlyTheRowsThatItTouches) {
  Plan plan(R"(
outputs: {y: "u8[1000, 1024]"}
nodes:
  - {map: ["y[:10, 1:] = 1", "y[990:, 1:] = 1"], device: 0}
  - {map: "y[10:990, 1:] = 2", device: 1}
)",
            2);
  EXPECT_EQ(plan->pool_bytes[0], 20 * 1024U);
  EXPECT_EQ(plan->pool_bytes[1], 980 * 1024U);
}

}  // namespace
}  // namespace test
