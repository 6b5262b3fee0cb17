// Order with the caller's work on CUDA's default streams. The double runs work as late as it may,
// so a missing wait gives stale data.
#include <cstring>

#include "tests/support/exercise.h"

namespace test {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr size_t kBytes = 1024;

// `x` and `y` are on the first device, and `u` and `v` on the last.
const char kSwap[] = R"(heddle: 1
inputs: {x: {type: "u8[1024]", device: 0}, u: {type: "u8[1024]", device: devices - 1}}
outputs: {y: {type: "u8[1024]", device: 0}, v: {type: "u8[1024]", device: devices - 1}}
nodes: [copy: {from: x, to: v}, copy: {from: u, to: y}]
)";

class DefaultStream : public testing::Test {
 protected:
  void SetUp() override {
    config.as_written = true;  // Small copies would be kernels, which the double skips.
    config.devices = "0";
  }

  void TearDown() override {
    session.reset();
    taken.clear();
    ExpectClean(cuda);
  }

  void Open(const std::string &yaml = kSwap) {
    session = std::make_unique<Session>(yaml, config);
    session->exec();
  }

  void UseInPlace() {
    for (const char *name : {"x", "y", "u", "v"})
      config.buffer_flags[name] = HEDDLE_BUFFER_IN_PLACE;
  }

  char *Take(heddle_memory_kind kind, int gpu = 0) {
    taken.push_back(TakeMemory(std::to_string(gpu), kind, kBytes));
    return static_cast<char *>(heddle_memory_data(taken.back().get()));
  }

  char *Pinned(char value) {
    return static_cast<char *>(memset(Take(HEDDLE_MEMORY_PINNED), value, kBytes));
  }

  void Copy(int gpu, char *to, const char *from, cudaStream_t stream = cudaStreamLegacy) {
    ASSERT_EQ(table.cudaSetDevice(gpu), cudaSuccess);
    ASSERT_EQ(table.cudaMemcpyAsync(to, from, kBytes, cudaMemcpyDefault, stream), cudaSuccess);
  }

  // As a program would that uses the `own` stream of each GPU and gives Heddle `given`. Returns how
  // many of the results are wrong.
  int CountWrong(int first, int last, void *given, cudaStream_t own) {
    char *x = Take(HEDDLE_MEMORY_DEVICE, first), *y = Take(HEDDLE_MEMORY_DEVICE, first),
         *u = Take(HEDDLE_MEMORY_DEVICE, last), *v = Take(HEDDLE_MEMORY_DEVICE, last);
    for (auto [name, memory] : {std::pair{"x", x}, {"y", y}, {"u", u}, {"v", v}})
      session->Bind(name, memory);
    std::vector<std::pair<char *, char>> results;
    for (char round = 1; round <= 3; round++) {
      Copy(first, x, Pinned(round), own);
      Copy(last, u, Pinned(static_cast<char>(10 + round)), own);
      session->Launch(0, given);
      Copy(first, results.emplace_back(Pinned(-1), 10 + round).first, y, own);
      Copy(last, results.emplace_back(Pinned(-1), round).first, v, own);
    }
    for (int gpu : {last, first}) {
      table.cudaSetDevice(gpu);
      EXPECT_EQ(table.cudaStreamSynchronize(own), cudaSuccess);
    }
    return static_cast<int>(std::count_if(results.begin(), results.end(), [](auto result) {
      return result.first[kBytes - 1] != result.second;
    }));
  }

  // Whether a replay comes after the default stream's earlier work.
  bool Follows(void *given) {
    Copy(0, Take(HEDDLE_MEMORY_DEVICE), Pinned(0));
    OpId callers = history.size() - 1;
    session->Wait(session->Launch(0, given));
    bool has_finished = history.IsFinished(callers);
    table.cudaStreamSynchronize(cudaStreamLegacy);
    return has_finished;
  }

  CudaDouble cuda{Hardware::OneRoot(3)};
  const hd_cuda_table &table = cuda.table();
  History &history = cuda.history();
  Config config = OnGpus();
  std::vector<Handle<heddle_memory>> taken;
  std::unique_ptr<Session> session;
};

struct Devices {
  const char *name;
  int first, last;
};
constexpr Devices kDevices[] = {
    {"0", 0, 0}, {"2", 2, 2}, {"0,1,2", 0, 2}, {"2,1", 2, 1}, {"split:2", 0, 0}};

TEST_F(DefaultStream, OrdersBoundMemoryOnEveryGpuUnderEachOfItsNames) {
  for (bool is_in_place : {false, true})
    for (heddle_capture capture : kCaptures)
      for (const Devices &devices : kDevices) {
        if (is_in_place) UseInPlace();
        config.capture = capture;
        config.devices = devices.name;
        Open();
        for (cudaStream_t given : {cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread})
          EXPECT_EQ(CountWrong(devices.first, devices.last, given, given ?: cudaStreamLegacy), 0)
              << devices.name << ", capture " << capture << ", in place " << is_in_place
              << ", stream " << given;
      }
  EXPECT_THAT(history.Races(), IsEmpty());
}

TEST_F(DefaultStream, IsLeftAloneWithNoStream) {
  UseInPlace();
  Open();
  EXPECT_EQ(CountWrong(0, 0, HEDDLE_NO_STREAM, cudaStreamLegacy), 6);
  EXPECT_THAT(history.Races(), Not(IsEmpty()));
}

TEST_F(DefaultStream, IsFollowedOnlyWhileMemoryIsBoundUnlessItIsNamed) {
  Open();
  WriteInputs(*session);
  EXPECT_FALSE(Follows(nullptr));
  EXPECT_TRUE(Follows(cudaStreamLegacy));
  std::vector<char> pageable(kBytes);
  for (char *memory : {Pinned(0), pageable.data()}) {
    session->Bind("y", memory);
    EXPECT_TRUE(Follows(nullptr));
    EXPECT_FALSE(Follows(HEDDLE_NO_STREAM));
  }
  ASSERT_EQ(heddle_bind(session->exec(), 0, session->Buffer("y"), nullptr, 0, nullptr), HEDDLE_OK);
  EXPECT_FALSE(Follows(nullptr));
}

TEST_F(DefaultStream, IsFollowedByExternalKernels) {
  config.host_functions["peek"] = [](const heddle_host_call *) { return 0; };
  Open(R"(heddle: 1
outputs: {y: u32}
kernels: {peek: {args: [out u32 y]}}
nodes: [{kernel: peek, args: [y]}]
)");
  EXPECT_TRUE(Follows(nullptr));
}

TEST_F(DefaultStream, IsWaitedForByWritesFromPinnedOrGpuMemory) {
  config.devices = "0,1";
  Open();
  WriteInputs(*session);
  char value = 0;
  for (int gpu = 0; gpu < 3; gpu++)
    for (heddle_memory_kind kind : {HEDDLE_MEMORY_DEVICE, HEDDLE_MEMORY_PINNED}) {
      if (gpu == 2 && kind == HEDDLE_MEMORY_PINNED) continue;  // The exec knows nothing of GPU 2.
      char *memory = Take(kind, gpu);
      Copy(gpu, memory, Pinned(++value));
      ASSERT_EQ(heddle_write(session->exec(), 0, session->Buffer("x"), memory, kBytes, nullptr),
                HEDDLE_OK);
      session->Replay();
      EXPECT_THAT(session->Read<char>("v"), Each(value));
    }
}

TEST_F(DefaultStream, IsWaitedForByReadsAndWritesOfBuffersInPlace) {
  config.buffer_flags = {{"s", HEDDLE_BUFFER_IN_PLACE}};
  Open("{heddle: 1, state: {s: 'u8[1024]'}, nodes: []}");
  char *memory = Take(HEDDLE_MEMORY_DEVICE);
  session->Bind("s", memory);
  Copy(0, memory, Pinned(1));
  EXPECT_THAT(session->Read<char>("s"), Each(1));
  Copy(0, memory, Pinned(2));
  session->Write("s", std::vector<char>(kBytes, 3));
  EXPECT_THAT(session->Read<char>("s"), Each(3));
  EXPECT_THAT(history.Races(), IsEmpty());
}

TEST_F(DefaultStream, IsWaitedForByAReadOfAHostBufferIntoGpuMemory) {
  Open("{heddle: 1, state: {s: {type: 'u8[1024]', memory: host}}, nodes: []}");
  session->Write("s", std::vector<char>(kBytes, 7));
  char *memory = Take(HEDDLE_MEMORY_DEVICE), *seen = Pinned(0);
  Copy(0, memory, Pinned(1));
  ASSERT_EQ(heddle_read(session->exec(), 0, session->Buffer("s"), memory, kBytes, nullptr),
            HEDDLE_OK);
  Copy(0, seen, memory);
  table.cudaStreamSynchronize(cudaStreamLegacy);
  EXPECT_EQ(seen[kBytes - 1], 7);
  EXPECT_THAT(history.Races(), IsEmpty());
}

TEST_F(DefaultStream, ThatACaptureBlocksIsRefusedAndTheExecGoesOn) {
  config.devices = "0,1";
  Open();
  WriteInputs(*session);
  session->Bind("y", Pinned(0));
  size_t op_count = history.size();
  cuda.FailNext("cudaStreamGetCaptureInfo", cudaErrorStreamCaptureImplicit);
  Failure failure = FailureOf([&] { session->Launch(0, nullptr); });
  EXPECT_EQ(failure.status, HEDDLE_INVALID);
  EXPECT_THAT(failure.what(), HasSubstr("being captured"));
  EXPECT_EQ(history.size(), op_count);
  EXPECT_TRUE(Follows(nullptr));
}

}  // namespace
}  // namespace test
