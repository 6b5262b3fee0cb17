// One graph on several ranks, which are threads here.
#include <mutex>

#include "tests/support/heap.h"
#include "tests/support/random_graph.h"
#include "tests/support/thread_ranks.h"

extern "C" {
#include "engine/verify/verify.h"
}

namespace test {
namespace {

using testing::Each;
using testing::HasSubstr;

constexpr char kRelaxation[] = R"(
heddle: 1
params: {n: 67108864}
state:
  u: {type: "u32[n]", init: 1}
  v: u32[n]
nodes:
  - repeat: 3
    nodes:
      - {map: "v[1:-1] = u[:-2] + u[2:]", split: devices}
      - {map: "u[1:-1] = v[:-2] + v[2:]", split: devices}
)";

Config OnRank(Config config, const heddle_transport &transport) {
  config.transport = transport;
  return config;
}

// The elements that the rank's heddle_read gives, in row-major order.
std::vector<size_t> OwnElements(Session &session, const RandomGraph::Buffer &buffer) {
  uint32_t id = session.Buffer(buffer.name);
  std::vector<heddle_region> regions(
      heddle_plan_regions(session.handle(), id, HEDDLE_OUTPUT, nullptr, 0));
  heddle_plan_regions(session.handle(), id, HEDDLE_OUTPUT, regions.data(), regions.size());
  std::vector<size_t> own;
  for (const heddle_region &region : regions)
    for (size_t element = 0; element < buffer.values.size(); element++) {
      bool is_inside = true;
      auto rest = static_cast<int64_t>(element);
      for (size_t axis = buffer.shape.size(); axis--; rest /= buffer.shape[axis])
        is_inside &= rest % buffer.shape[axis] >= region.first[axis] &&
                     rest % buffer.shape[axis] < region.end[axis];
      if (is_inside) own.push_back(element);
    }
  return own;
}

// How many ranks have read each element of each result.
struct Coverage {
  std::mutex mutex;
  std::map<std::string, std::vector<int>> counts;
};

// Every rank runs the whole interpreter, and compares its own elements.
void CompareOwnShare(RandomGraph &graph, Session &session, uint32_t seed, Coverage &coverage) {
  ReplayAndCompare(graph, session, seed, [&](const RandomGraph::Buffer &buffer) {
    Values found = session.Read<uint32_t>(buffer.name), expected = found;
    std::lock_guard<std::mutex> lock(coverage.mutex);
    coverage.counts[buffer.name].resize(found.size());
    for (size_t element : OwnElements(session, buffer)) {
      expected[element] = buffer.values[element];
      coverage.counts[buffer.name][element]++;
    }
    EXPECT_TRUE(found == expected) << buffer.name << " of seed " << seed << graph.yaml;
    return true;  // The other ranks wait for this one's messages.
  });
}

void CompareOnRanks(uint32_t seed, uint32_t rank_count, int device_count, const Config &config) {
  Coverage coverage;
  auto failures = OnRanks(rank_count, [&](const heddle_transport &transport) {
    RandomGraph graph(seed, device_count);
    Session session(graph.yaml, OnRank(config, transport));
    CompareOwnShare(graph, session, seed, coverage);
  });
  ASSERT_THAT(failures, Each("")) << "seed " << seed << RandomGraph(seed, device_count).yaml;
  for (const auto &[name, counts] : coverage.counts)
    EXPECT_THAT(counts, Each(std::size(kReplayCounts))) << name << " of seed " << seed;
}

TEST(Ranks, EqualTheInterpreterOnRandomGraphsWithRandomDelays) {
  for (uint32_t seed = 0; seed < Scaled(60) && !HasFailure(); seed++) {
    uint32_t rank_count = 2 + seed % 3, each = 1 + seed / 3 % 2;
    Config config = RandomGraph::On("cpu:" + std::to_string(each));
    config.stress_seed = seed % 4 ? seed : 0;
    CompareOnRanks(seed, rank_count, static_cast<int>(rank_count * each), config);
  }
}

TEST(Ranks, EqualTheInterpreterOnTheGpu) {
  Config config;
  config.devices = "0";
  REQUIRE_DEVICES(config.devices);
  for (uint32_t seed = 0; seed < Scaled(12) && !HasFailure(); seed++) {
    config.capture = static_cast<heddle_capture>(seed % 3);
    CompareOnRanks(seed, 2, 2, config);
  }
}

TEST(Ranks, HoldOnlyTheirShareAndItsHalos) {
  auto failures = OnRanks(4, [](const heddle_transport &transport) {
    Session session(kRelaxation, OnRank({}, transport));
    uint64_t bytes = session.plan().pool_bytes[0] + session.plan().pool_bytes[HD_HOST];
    EXPECT_NEAR(bytes, 128 << 20, 1 << 20);  // Of 512 MiB.
  });
  EXPECT_THAT(failures, Each(""));
}

TEST(Ranks, ThatDifferAreAllRefused) {
  std::string other = kRelaxation;
  other.replace(other.find("+ u"), 1, "-");
  EXPECT_THAT(OnRanks(3,
                      [&](const heddle_transport &transport) {
                        Session(transport.rank == 2 ? other : kRelaxation, OnRank({}, transport));
                      }),
              Each(HasSubstr("ranks 0 and 2 differ in their graph")));
  EXPECT_THAT(OnRanks(2,
                      [](const heddle_transport &transport) {
                        Config config = OnRank({}, transport);
                        config.settings["n"] = transport.rank ? "64" : "128";
                        Session(kRelaxation, config);
                      }),
              Each(HasSubstr("ranks 0 and 1 differ in their params")));
}

TEST(Ranks, AllLearnWhyOneCouldNotCompile) {
  EXPECT_THAT(OnRanks(2,
                      [](const heddle_transport &transport) {
                        Config config = OnRank({}, transport);
                        if (transport.rank) config.settings["unheard_of"] = "1";
                        Session(kRelaxation, config);
                      }),
              Each(HasSubstr("unheard_of")));
  EXPECT_THAT(OnRanks(2,
                      [](const heddle_transport &transport) {
                        Config config = OnRank({}, transport);
                        if (transport.rank) config.profile = "missing.profile";
                        Session(kRelaxation, config);
                      }),
              Each(HasSubstr("profile")));
}

TEST(Ranks, MayWriteAFileWhileAReplayIsUnfinished) {
  const std::string path = WriteFile("u.raw", "abcdefghijklmnop");
  auto failures = OnRanks(2, [&](const heddle_transport &transport) {
    Config config = OnRank({}, transport);
    config.settings["n"] = "4";
    Session session(kRelaxation, config);
    heddle_error *err;
    for (int round = 0; round < 20; round++) {
      session.Launch();
      if (transport.rank) session.Read<uint32_t>("u");
      Check(heddle_write_file(session.exec(), 0, session.Buffer("u"), path.c_str(), nullptr, &err),
            &err);
    }
  });
  EXPECT_THAT(failures, Each(""));
}

// A rank that did not hear of the other's failure would hang.
TEST(Ranks, AllFailWhereOneRunsOutOfMemory) {
  const std::string yaml =
      "{heddle: 1, inputs: {x: 'u8[4]'}, outputs: {y: 'u8[4]'}, nodes: [{map: y = x, split: 2}]}";
  const std::string path = WriteFile("x.raw", "abcd");
  uint64_t countdown = 0;
  for (bool has_struck = true; has_struck && !HasFailure();) {
    uint64_t doomed = 0;
    auto failures = OnRanks(2, [&](const heddle_transport &transport) {
      heddle_error *err;
      heddle_graph *graph;
      heddle_machine *machine;
      Check(heddle_graph_parse(yaml.data(), yaml.size(), "g.yaml", &graph, &err), &err);
      Handle<heddle_graph> own_graph(graph, heddle_graph_destroy);
      Check(heddle_machine_join(OpenMachine("cpu:1").get(), &transport, nullptr,
                                HEDDLE_MESSAGING_AUTO, &machine, &err),
            &err);
      Handle<heddle_machine> own_machine(machine, heddle_machine_destroy);
      if (!transport.rank) {
        doomed = AllocationCount() + ++countdown;
        FailAllocation(countdown);
      }
      heddle_plan *plan;
      Check(heddle_compile(graph, machine, nullptr, &plan, &err), &err);
      Handle<heddle_plan> own_plan(plan, heddle_plan_destroy);
      heddle_exec *exec;
      Check(heddle_exec_create(plan, &exec, &err), &err);
      Handle<heddle_exec> own_exec(exec, heddle_exec_destroy);
      Check(heddle_write_file(exec, 0, 0, path.c_str(), nullptr, &err), &err);
    });
    FailAllocation(0);
    has_struck = AllocationCount() >= doomed;
    EXPECT_EQ(failures[0].empty(), failures[1].empty()) << failures[0] << failures[1];
    EXPECT_TRUE(has_struck || failures[0].empty()) << failures[0];
    countdown += countdown / 20;
  }
  EXPECT_GT(countdown, 20U);
}

// The messages of a described machine, in a form that a test may change.
class Messages : public testing::Test {
 protected:
  static constexpr uint32_t kHosts = 4;

  Messages() : session_(kRelaxation, Described()) {
    for (uint32_t rank = 0; rank < kHosts; rank++) {
      const hd_message_groups &own = session_.handle()->compilation.groups[rank];
      groups_[rank].assign(own.items, own.items + own.count);
      EXPECT_GT(own.count, 0U);
    }
  }

  static Config Described() {
    Config config;
    config.devices = "cpu";
    config.topology = WriteFile("hosts.yaml",
                                "heddle_machine: 1\nhosts: 4\ndevices: [{}, {}]\n"
                                "links: [{between: [0, 1], kind: NV4}]\n");
    config.as_written = true;
    return config;
  }

  std::string Verdict() {
    hd_message_groups all[kHosts];
    for (uint32_t rank = 0; rank < kHosts; rank++) {
      all[rank].items = groups_[rank].data();
      all[rank].count = groups_[rank].size();
    }
    hd_arena *arena = hd_arena_create(nullptr);
    hd_error err = {};
    std::string verdict =
        hd_verify_messages(all, kHosts, arena, &err) == HEDDLE_OK ? "" : hd_error_message(&err);
    hd_error_clear(&err);
    hd_arena_destroy(arena);
    return verdict;
  }

  Session session_;
  std::vector<hd_message_group> groups_[kHosts];
};

TEST_F(Messages, AreOnlyHalosBetweenNeighbours) {
  EXPECT_EQ(Verdict(), "");
  for (uint32_t rank = 0; rank < kHosts; rank++) {
    for (const hd_message_group &group : groups_[rank])
      for (uint32_t m = 0; m < group.messages.count; m++) {
        const hd_message &message = group.messages.items[m];
        EXPECT_THAT(message.peer, testing::AnyOf(rank - 1, rank + 1));
        EXPECT_EQ(hd_box_volume(&message.source->box), 1U);
      }
  }
}

TEST_F(Messages, WithAnyOneRemovedAreRefused) {
  for (auto &own : groups_)
    for (hd_message_group &group : own) {
      const hd_message_group whole = group;
      for (uint32_t m = 0; m < whole.messages.count; m++) {
        std::vector<hd_message> rest(whole.messages.items,
                                     whole.messages.items + whole.messages.count);
        rest.erase(rest.begin() + m);
        group.messages.items = rest.data();
        group.messages.count = rest.size();
        EXPECT_THAT(Verdict(), HasSubstr("rank"));
        group = whole;
      }
    }
}

// The first send of each of two groups, and then the groups themselves.
TEST_F(Messages, WithTwoSwappedAreRefused) {
  std::vector<hd_message *> sends;
  for (hd_message_group &group : groups_[0])
    for (uint32_t m = 0; m < group.messages.count; m++)
      if (group.messages.items[m].is_sent) sends.push_back(&group.messages.items[m]);
  ASSERT_GE(sends.size(), 2U);
  std::swap(*sends[0], *sends[1]);
  EXPECT_THAT(Verdict(), HasSubstr("expects other elements"));
  std::swap(*sends[0], *sends[1]);
  std::swap(groups_[0].at(0), groups_[0].at(1));
  EXPECT_THAT(Verdict(), HasSubstr("may deadlock"));
}

}  // namespace
}  // namespace test
