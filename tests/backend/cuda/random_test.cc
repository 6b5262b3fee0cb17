// Seeded random graphs through the real CUDA backend, on machines of up to 16 GPUs.
#include "tests/support/bound_run.h"
#include "tests/support/exercise.h"

#include <array>
#include <random>

namespace test {
namespace {

// Random copies between boxes of three-dimensional buffers, on random devices. The double performs
// copies, so the results can be compared with the same copies made here.
class CopyGraph {
 public:
  static constexpr int kBufferCount = 3, kSide = 6, kVolume = kSide * kSide * kSide;

  CopyGraph(uint32_t seed, int device_count) : random_(seed), device_count_(device_count) {
    // A file, unlike an initial value, needs no kernel to be compiled.
    WriteFile("zeros.raw", std::string(kVolume * sizeof(uint32_t), 0));
    yaml = "heddle: 1\nstate:\n";
    for (int b = 0; b < kBufferCount; b++) {
      yaml += "  " + Name(b) + ": {type: 'u32[6, 6, 6]', file: zeros.raw}\n";
      std::generate_n(std::back_inserter(buffers[b]), kVolume, std::ref(random_));
    }
    yaml += "nodes:\n";
    AddCopies(1, "  ");
    yaml += "  - repeat: 3\n    nodes:\n";
    AddCopies(3, "      ");
    AddCopies(1, "  ");
  }

  static std::string Name(int buffer) { return "b" + std::to_string(buffer); }

  void Replay() {
    for (const Copy &copy : copies_) {
      for (int i = 0; i < copy.size[0]; i++)
        for (int j = 0; j < copy.size[1]; j++)
          for (int k = 0; k < copy.size[2]; k++) At(copy.to, i, j, k) = At(copy.from, i, j, k);
    }
  }

  std::string yaml;
  Values buffers[kBufferCount];

 private:
  struct Place {
    int buffer, corner[3];
  };
  struct Copy {
    Place to, from;
    int size[3];
  };

  int Below(int limit) { return static_cast<int>(random_() % limit); }

  uint32_t &At(const Place &place, int i, int j, int k) {
    const int *corner = place.corner;
    return buffers[place.buffer][((corner[0] + i) * kSide + corner[1] + j) * kSide + corner[2] + k];
  }

  static std::string View(const Place &place, const int *size) {
    std::string text = '"' + Name(place.buffer);
    for (int axis = 0; axis < 3; axis++)
      text += (axis ? ", " : "[") + std::to_string(place.corner[axis]) + ":" +
              std::to_string(place.corner[axis] + size[axis]);
    return text + "]\"";
  }

  Copy MakeCopy() {
    Copy copy = {};
    copy.to.buffer = Below(kBufferCount);
    copy.from.buffer = (copy.to.buffer + 1 + Below(kBufferCount - 1)) % kBufferCount;
    for (int axis = 0; axis < 3; axis++) {
      copy.size[axis] = Below(2) ? kSide : 1 + Below(kSide);
      copy.to.corner[axis] = Below(kSide - copy.size[axis] + 1);
      copy.from.corner[axis] = Below(kSide - copy.size[axis] + 1);
    }
    return copy;
  }

  void AddCopies(int rounds, const std::string &indent) {
    std::vector<Copy> round(4);
    for (Copy &copy : round) {
      copy = MakeCopy();
      yaml += indent + "- {copy: {from: " + View(copy.from, copy.size) +
              ", to: " + View(copy.to, copy.size) +
              "}, device: " + std::to_string(Below(device_count_)) + "}\n";
    }
    for (int r = 0; r < rounds; r++) copies_.insert(copies_.end(), round.begin(), round.end());
  }

  std::mt19937 random_;
  int device_count_;
  std::vector<Copy> copies_;
};

void ExpectSameCopies(CopyGraph graph, Config config) {
  config.as_written = true;  // Small copies would be kernels, which the double does not run.
  Session session(graph.yaml, config);
  for (int b = 0; b < CopyGraph::kBufferCount; b++)
    session.Write(CopyGraph::Name(b), graph.buffers[b]);
  for (int r = 0; r < 2; r++) {
    session.Launch();
    graph.Replay();
  }
  for (int b = 0; b < CopyGraph::kBufferCount; b++)
    EXPECT_EQ(session.Read<uint32_t>(CopyGraph::Name(b)), graph.buffers[b]);
}

// Copies of rows among two inputs, two outputs and state, in any kind of memory.
void ExpectSameBoundCopies(uint32_t seed, int device_count, Config config) {
  constexpr int kRows = 4, kColumns = 24, kCount = 5;
  const char *sections[] = {"inputs: {", ", ", "}\noutputs: {", ", ", "}\nstate: {"};
  const std::pair<const char *, uint32_t> kinds[] = {{"device", HD_NONE}, {"device", HD_NONE},
                                                     {"device", HD_NONE}, {"host", HD_HOST},
                                                     {"mapped", HD_HOST}, {"managed", HD_MANAGED}};
  std::mt19937 random(seed);
  std::string yaml = "heddle: 1\nscalars: {gain: u32}\n";
  RandomGraph::Memory memory;
  for (int b = 0; b < kCount; b++) {
    Values ones(size_t{kRows} * kColumns, 1);
    auto [kind, home] = kinds[random() % 6];
    memory.buffers.push_back(
        {"b" + std::to_string(b), static_cast<heddle_role>(b / 2), {}, ones, ones, home});
    WriteFile("ones.raw", std::string(reinterpret_cast<char *>(ones.data()), ones.size() * 4));
    yaml += sections[b] + memory.buffers[b].name +
            ": {type: 'u32[4, 24]', file: ones.raw, memory: " + kind + "}";
  }
  yaml += "}\nnodes:\n";
  std::vector<std::array<size_t, 4>> copies;  // A buffer and a row of it, from and to.
  auto row = [](size_t b, size_t r) {
    return "'b" + std::to_string(b) + "[" + std::to_string(r) + "]'";
  };
  while (copies.size() < 12) {
    size_t from = random() % kCount, to = 2 + random() % 3;
    if (from == to) continue;
    auto copy =
        copies.emplace_back(std::array<size_t, 4>{from, random() % kRows, to, random() % kRows});
    yaml += "  - {copy: {from: " + row(from, copy[1]) + ", to: " + row(to, copy[3]) +
            "}, device: " + std::to_string(random() % device_count) + "}\n";
  }
  auto replay = [&] {
    for (int b : {2, 3}) memory.buffers[b].values = memory.buffers[b].initial;
    for (auto [from, from_row, to, to_row] : copies)
      std::copy_n(&memory.buffers[from].values[from_row * kColumns], kColumns,
                  &memory.buffers[to].values[to_row * kColumns]);
  };
  config.as_written = true;
  ExpectSameWhenBound({yaml, &memory, replay}, config, seed);
}

TEST(Bound, CopiesDeliverTheRightDataWithNoRace) {
  for (uint32_t seed = 0; seed < Scaled(24) && !HasFailure(); seed++) {
    const char *devices[] = {"0", "0,1,2", "split:3", "0,1,2"};
    CudaDouble cuda(seed % 4 == 3 ? Hardware(3) : Hardware::OneRoot(3));
    Config config = OnGpus(kCaptures[seed % 3]);
    config.devices = devices[seed % 4];
    ExpectSameBoundCopies(seed, seed % 4 ? 3 : 1, config);
    EXPECT_THAT(cuda.history().Races(), testing::IsEmpty()) << "seed " << seed;
    ExpectClean(cuda);
  }
}

TEST(Bound, GraphsRunWithNoViolationOrLeak) {
  for (uint32_t seed = 0; seed < Scaled(3) && !HasFailure(); seed++) {
    int device_count = seed % 2 ? 2 : 1;
    CudaDouble cuda(Hardware::OneRoot(device_count));
    RandomGraph graph(seed, device_count);
    ExpectSameWhenBound({graph.yaml, &graph.memory, nullptr}, OnGpus(kCaptures[seed % 3]), seed);
    ExpectClean(cuda);
  }
}

const std::map<std::string, Hardware> kMachines = {
    {"TwoPeers", Hardware::OneRoot(2)},       {"TwoWithoutPeerAccess", Hardware(2)},
    {"CubeMesh", Hardware::CubeMesh()},       {"EightOnTwoSockets", Hardware::TwoSockets(8)},
    {"SixteenOnPcie", Hardware::OneRoot(16)}, {"SixteenOnASwitch", Hardware::Switched(16)}};

class Random : public testing::TestWithParam<std::string> {
 protected:
  const Hardware &hardware = kMachines.at(GetParam());
  const uint32_t first_seed = 100 * std::distance(kMachines.begin(), kMachines.find(GetParam()));
};

// Most of a graph's time goes on compiling its kernels. Each machine starts at another way of
// capturing.
TEST_P(Random, GraphsRunWithNoRaceViolationOrLeak) {
  for (uint32_t seed = first_seed; seed < first_seed + Scaled(2) && !HasFailure(); seed++) {
    RandomGraph graph(seed, hardware.count());
    SCOPED_TRACE(graph.yaml);
    ExpectCleanRun(hardware, graph.yaml, OnGpus(kCaptures[seed % 3]));
  }
}

// The verifier proves that their data comes to host memory and goes back.
TEST_P(Random, GraphsWithHostFunctionsRunCleanly) {
  for (uint32_t seed = first_seed; seed < first_seed + Scaled(1) && !HasFailure(); seed++) {
    RandomGraph graph(50 + seed, hardware.count());
    graph.MakeKernelsExternal();
    Config config = RandomGraph::On("auto");
    config.capture = kCaptures[(seed + 2) % 3];
    SCOPED_TRACE(graph.yaml);
    ExpectCleanRun(hardware, graph.yaml, config);
  }
}

TEST_P(Random, CopiesDeliverTheRightData) {
  for (uint32_t seed = first_seed; seed < first_seed + Scaled(4) && !HasFailure(); seed++) {
    CopyGraph graph(seed, hardware.count());
    for (heddle_capture capture : kCaptures) {
      SCOPED_TRACE("capture mode " + std::to_string(capture) + " of\n" + graph.yaml);
      CudaDouble cuda(hardware);
      ExpectSameCopies(graph, OnGpus(capture));
      EXPECT_THAT(cuda.history().Races(), testing::IsEmpty());
      ExpectClean(cuda);
    }
  }
}

std::vector<std::string> MachineNames() {
  std::vector<std::string> names;
  names.reserve(kMachines.size());
  for (const auto &[name, hardware] : kMachines) names.push_back(name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(On, Random, testing::ValuesIn(MachineNames()),
                         [](const auto &test) { return test.param; });

TEST(Split, RandomGraphsRunCleanlyOnGreenContexts) {
  for (uint32_t seed = 0; seed < Scaled(3); seed++) {
    Config config = OnGpus(kCaptures[seed % 3]);
    config.devices = "split:4";
    ExpectCleanRun(Hardware(1), RandomGraph(seed, 4).yaml, config);
  }
}

}  // namespace
}  // namespace test
