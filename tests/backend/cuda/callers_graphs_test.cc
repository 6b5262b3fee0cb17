// Where Heddle's graphs meet the caller's memory and graphs. Each case runs on the double and on a
// GPU.
#include <numeric>
#include <optional>

#include "tests/support/exercise.h"
#include "tests/support/random_graph.h"

namespace test {
namespace {

using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Floats = std::vector<float>;

const hd_cuda_table *table;
const hd_cuda_table &Cuda() { return *table; }

void Must(int result) {
  if (result) throw std::runtime_error(Cuda().cudaGetErrorString(static_cast<cudaError_t>(result)));
}

class Stream {
 public:
  Stream() {
    Must(Cuda().cudaSetDevice(0));
    Must(Cuda().cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking));
  }
  ~Stream() { Cuda().cudaStreamDestroy(handle); }

  void Copy(void *to, const void *from, size_t bytes) const {
    Must(Cuda().cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, handle));
  }
  void Finish() const { Must(Cuda().cudaStreamSynchronize(handle)); }

  cudaGraph_t Capture(const std::function<void()> &work) const {
    cudaGraph_t graph;
    Must(Cuda().cudaStreamBeginCapture(handle, cudaStreamCaptureModeThreadLocal));
    work();
    Must(Cuda().cudaStreamEndCapture(handle, &graph));
    return graph;
  }

  cudaStream_t handle = nullptr;
};

class Graph {
 public:
  explicit Graph(cudaGraph_t graph) : handle(graph) {}
  ~Graph() {
    if (exec_) Cuda().cudaGraphExecDestroy(exec_);
    Cuda().cudaGraphDestroy(handle);
  }

  void Run(const Stream &stream) {
    if (!exec_) Must(Cuda().cudaGraphInstantiate(&exec_, handle, 0));
    Must(Cuda().cudaGraphLaunch(exec_, stream.handle));
    stream.Finish();
  }

  cudaGraph_t handle;

 private:
  cudaGraphExec_t exec_ = nullptr;
};

// Floats on the first GPU.
class Array {
 public:
  explicit Array(const Floats &values)
      : count_(values.size()), memory_(TakeMemory("0", HEDDLE_MEMORY_DEVICE, bytes())) {
    Stream stream;
    stream.Copy(data(), values.data(), bytes());
    stream.Finish();
  }

  void *data() const { return heddle_memory_data(memory_.get()); }
  size_t bytes() const { return count_ * sizeof(float); }
  Floats Read() const {
    Floats values(count_);
    Stream stream;
    stream.Copy(values.data(), data(), bytes());
    stream.Finish();
    return values;
  }

 private:
  size_t count_;
  Handle<heddle_memory> memory_;
};

Floats Ramp(size_t count, float first) {
  Floats values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

Floats Diagonal(float value) {
  Floats values(64);
  for (size_t i = 0; i < 8; i++) values[i * 9] = value;
  return values;
}

cudaGraph_t GraphOf(Session &session) {
  void *graph;
  heddle_error *err;
  Check(heddle_exec_graph(session.exec(), 0, &graph, &err), &err);
  return static_cast<cudaGraph_t>(graph);
}

int CopyOnStream(const heddle_host_call *call) {
  ++*static_cast<int *>(call->user);
  return Cuda().cudaMemcpyAsync(Arg<float *>(call, 1), Arg<float *>(call, 0),
                                call->views[0].count * sizeof(float), cudaMemcpyDefault,
                                static_cast<cudaStream_t>(call->stream));
}

// The parameter says whether it is the real CUDA.
class OnCuda : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!GetParam()) fake.emplace(Hardware::Switched(3)).libraries().computes = true;
    if (GetParam() && !HasGpu()) GTEST_SKIP() << "no GPU";
    ASSERT_EQ(hd_cuda_open(&table, nullptr), HEDDLE_OK);
    config.devices = "0";
    config.as_written = true;  // Small copies would be kernels, which the double skips.
  }

  void TearDown() override {
    if (!fake) return;
    EXPECT_THAT(fake->history().Races(), IsEmpty());
    ExpectClean(*fake);
  }

  std::string Devices(int count) const {
    if (count == 1) return "0";
    return fake ? std::string("0,1,2").substr(0, 2 * count - 1) : "split:" + std::to_string(count);
  }

  void UseInPlace(std::initializer_list<const char *> names) {
    for (const char *name : names) config.buffer_flags[name] = HEDDLE_BUFFER_IN_PLACE;
  }

  void RegisterCopy() {
    config.externals = {{sizeof(heddle_external_kernel), "pass", nullptr, &callback_count}};
    config.externals[0].enqueue = CopyOnStream;
  }

  std::optional<CudaDouble> fake;
  Config config;
  int callback_count = 0;
};

const std::string kHead = R"(heddle: 1
inputs: {x: "f32[8, 8]"}
outputs: {y: "f32[8, 8]"}
temps: {t: "f32[8, 8]", u: "f32[8, 8]"}
kernels: {pass: {args: [in f32 from, out f32 to]}}
nodes:
)";

// ---- Memory in place

using InPlace = OnCuda;

TEST_P(InPlace, ABindingThatStaysTheSameStaysInTheGraph) {
  RegisterCopy();
  UseInPlace({"x", "y"});
  Array x(Diagonal(3)), y(Diagonal(0));
  Session session(kHead + "- {gemm: {a: x, b: x, c: t}}\n- {kernel: pass, args: [t, y]}\n", config);
  session.Bind("x", x.data());
  session.Bind("y", y.data());
  session.Replay();
  int callbacks_before = callback_count;
  size_t first = fake ? fake->call_count() : 0;
  session.Bind("x", x.data());
  session.Replay();
  EXPECT_EQ(callback_count, callbacks_before);
  EXPECT_EQ(session.executable().graphs.count, 1U);
  if (fake) {
    EXPECT_THAT(fake->calls(first), Contains("cudaGraphLaunch").Times(1));
    EXPECT_THAT(fake->calls(first), Each(Not(HasSubstr("Capture"))));
  }
  EXPECT_EQ(y.Read(), Diagonal(9));
}

TEST_P(InPlace, EachReplayInFlightKeepsItsOwnMemory) {
  RegisterCopy();
  UseInPlace({"x", "y"});
  for (heddle_capture capture : kCaptures) {
    config.capture = capture;
    std::vector<Array> xs, ys;
    for (int i = 0; i < 6; i++) {
      xs.emplace_back(Diagonal(static_cast<float>(i)));
      ys.emplace_back(Diagonal(-1));
    }
    Session session(kHead + "- {gemm: {a: x, b: x, c: t}}\n- {kernel: pass, args: [t, y]}\n",
                    config);
    heddle_ticket ticket = 0;
    size_t first = 0;
    for (int i = 0; i < 6; i++) {
      if (fake && i == 2) first = fake->call_count();
      session.Bind("x", xs[i].data());
      session.Bind("y", ys[i].data());
      ticket = session.Launch();
    }
    session.Wait(ticket);
    if (fake) {
      EXPECT_THAT(fake->calls(first), Not(Contains("cudaGraphInstantiate")));
    }
    for (int i = 0; i < 6; i++) EXPECT_EQ(ys[i].Read(), Diagonal(static_cast<float>(i * i))) << i;
  }
}

TEST_P(InPlace, ACallbackMayEnqueueOtherWorkForOtherMemory) {
  RegisterCopy();
  config.externals[0].enqueue = [](const heddle_host_call *call) {
    bool is_long = *static_cast<int *>(call->user) % 3 == 0;
    return CopyOnStream(call) | (is_long ? CopyOnStream(call) : 0);
  };
  UseInPlace({"x"});
  Session session(kHead + "- {kernel: pass, args: [x, y]}\n", config);
  std::vector<Array> xs;
  for (int i = 0; i < 5; i++) {
    session.Bind("x", xs.emplace_back(Ramp(64, static_cast<float>(i))).data());
    session.Replay();
    EXPECT_EQ(session.Read<float>("y"), Ramp(64, static_cast<float>(i)));
  }
}

TEST_P(InPlace, TheGpuDecidesAConditionAroundALibraryCall) {
  if (fake) fake->Decide([] { return true; });
  config.as_written = false;
  UseInPlace({"x", "y"});
  Session session(R"(heddle: 1
inputs: {x: "f32[8, 8]"}
state: {y: "f32[8, 8]"}
nodes: [{if: "x[0, 0] > 0", nodes: [gemm: {a: x, b: x, c: y}]}]
)",
                  config);
  Array y(Diagonal(0));
  std::vector<Array> xs;
  session.Bind("y", y.data());
  for (float value : {2.F, 3.F, 4.F, 5.F}) {
    session.Bind("x", xs.emplace_back(Diagonal(value)).data());
    session.Replay();
    EXPECT_EQ(y.Read(), Diagonal(value * value));
  }
  EXPECT_EQ(session.Notice(), "");
  EXPECT_NE(session.executable().blocks[1].graph, HD_NONE);
}

// ---- A replay in the caller's capture

using Captured = OnCuda;

TEST_P(Captured, AReplayKeepsItsBindingsAndItsPlaceAmongTheCallersWork) {
  RegisterCopy();
  UseInPlace({"x"});
  for (int device_count : {1, 2})
    for (heddle_capture capture : kCaptures) {
      config.devices = Devices(device_count);
      config.capture = capture;
      Array source(Diagonal(3)), x(Diagonal(0)), y(Diagonal(0)), sink(Diagonal(0)),
          other(Diagonal(5));
      Session session(kHead +
                          "- {gemm: {a: x, b: x, c: t}, device: devices - 1}\n- {kernel: pass, "
                          "args: [t, y], device: 0}\n",
                      config);
      session.Bind("x", x.data());
      session.Bind("y", y.data());
      Stream stream;
      Graph graph(stream.Capture([&] {
        stream.Copy(x.data(), source.data(), x.bytes());
        EXPECT_EQ(session.Launch(0, stream.handle), 0U);
        stream.Copy(sink.data(), y.data(), y.bytes());
      }));
      session.Bind("x", other.data());
      session.Replay();
      EXPECT_EQ(y.Read(), Diagonal(25));
      EXPECT_EQ(sink.Read(), Diagonal(0));
      graph.Run(stream);
      EXPECT_EQ(sink.Read(), Diagonal(9));
    }
}

TEST_P(Captured, WhatNeedsTheHostIsRefusedAndBreaksNothing) {
  RegisterCopy();
  auto refusal = [&](const std::string &nodes, const void *pageable = nullptr) {
    Session session(kHead + nodes, config);
    session.Write("x", Ramp(64, 1));
    session.Bind("x", pageable);
    Stream stream;
    std::string text;
    Graph graph(stream.Capture(
        [&] { text = FailureOf([&] { session.Launch(0, stream.handle); }).what(); }));
    EXPECT_EQ(FailureOf([&] { GraphOf(session); }).what(), text);
    session.Bind("x", nullptr);
    return text;
  };
  const std::string pass = "{kernel: pass, args: [x, y]}";
  EXPECT_THAT(refusal("- " + pass, Ramp(64, 0).data()), HasSubstr("'x' is bound to pageable"));
  EXPECT_THAT(refusal("- {repeat: 2000000, nodes: [" + pass + "]}"),
              HasSubstr("more than 1048576"));
  config.externals[0].is_uncaptured = 1;
  EXPECT_THAT(refusal("- " + pass), HasSubstr("has a callback that is uncaptured"));
  EXPECT_THAT(refusal("- {if: 'x[0, 0] > 0', nodes: [" + pass + "]}"),
              HasSubstr("the host decides"));
}

TEST_P(Captured, AnExecIsInOneOpenCaptureAtATime) {
  Session session("{heddle: 1, state: {s: f32}, nodes: [map: s = s + 1]}", config);
  session.Write("s", Floats{10});
  Stream stream;
  Graph graph(stream.Capture([&] {
    session.Launch(0, stream.handle);
    EXPECT_THAT(FailureOf([&] { GraphOf(session); }).what(), HasSubstr("in another capture"));
    session.Launch(0, stream.handle);
  }));
  graph.Run(stream);
  Graph(GraphOf(session)).Run(stream);
  if (fake) return;
  EXPECT_EQ(session.Read<float>("s"), Floats{13});
}

TEST_P(Captured, AWaitReportsTheFaultOfTheCallersGraph) {
  if (fake) GTEST_SKIP() << "the double runs no kernels";
  Session session(
      "{heddle: 1, inputs: {i: {type: i32, init: 8}, x: {type: 'f32[8]', init: 1}}, outputs: {y: "
      "f32}, nodes: [map: 'y = x[i]']}",
      config);
  Graph(GraphOf(session)).Run(Stream());
  EXPECT_EQ(FailureOf([&] { session.Wait(0); }).status, HEDDLE_FAULT);
}

void ExpectSameBuffers(const RandomGraph &graph, Session &session) {
  for (const RandomGraph::Buffer &buffer : graph.memory.buffers)
    if (buffer.role == HEDDLE_OUTPUT || buffer.role == HEDDLE_STATE) {
      EXPECT_EQ(session.Read<uint32_t>(buffer.name), buffer.values) << buffer.name;
    }
}

// The caller's graph has two replays, each with its own scalar, and takes turns with plain ones.
TEST_P(Captured, RandomGraphsEqualTheInterpreter) {
  uint32_t captured_count = 0, count = Scaled(fake ? 6 : 24);
  fake.reset();
  for (uint32_t seed = 0; seed < count && !HasFailure(); seed++) {
    if (!GetParam()) fake.emplace(Hardware::Switched(3));
    ASSERT_EQ(hd_cuda_open(&table, nullptr), HEDDLE_OK);
    int device_count = seed % 2 ? 1 : 2 + static_cast<int>(seed / 2 % 2);
    RandomGraph model(seed, device_count);
    SCOPED_TRACE(model.yaml);
    Config own;
    own.devices = Devices(device_count);
    own.capture = seed % 5 ? HEDDLE_CAPTURE_DEVICE : HEDDLE_CAPTURE_WHOLE;
    {
      Session session(model.yaml, own);
      for (const RandomGraph::Buffer &buffer : model.memory.buffers)
        if (buffer.role == HEDDLE_INPUT || buffer.role == HEDDLE_STATE)
          session.Write(buffer.name, buffer.values);
      try {
        Graph trial(GraphOf(session));
      } catch (const Failure &failure) {
        EXPECT_THAT(failure.what(), HasSubstr("a replay cannot be captured"));
        continue;
      }
      captured_count++;
      Stream stream;
      Graph graph(stream.Capture([&] {
        for (uint32_t gain : {11U, 12U}) {
          session.Set("gain", gain);
          session.Launch(0, stream.handle);
        }
      }));
      for (int turn = 0; turn < 2; turn++) {
        session.Set("gain", 13U);
        session.Replay();
        graph.Run(stream);
        for (uint32_t gain : {13U, 11U, 12U}) {
          model.memory.scalar = gain;
          model.Replay();
        }
        if (!fake) ExpectSameBuffers(model, session);
      }
      if (fake) MatchKernels(fake->history(), session, 6);
    }
    TearDown();
  }
  EXPECT_GE(2 * captured_count, count);
}

// ---- The caller's graph as a node

class GraphKernel : public OnCuda {
 protected:
  // It swaps the halves of its input.
  void Register() {
    from.emplace(Ramp(64, 0));
    to.emplace(Ramp(64, 0));
    Stream stream;
    auto *in = static_cast<float *>(memory[0] = from->data()),
         *out = static_cast<float *>(memory[1] = to->data());
    graph.emplace(stream.Capture([&] {
      stream.Copy(out, in + 32, 32 * sizeof(float));
      stream.Copy(out + 32, in, 32 * sizeof(float));
    }));
    config.externals = {{sizeof(heddle_external_kernel), "pass"}};
    config.externals[0].graph = graph->handle;
    config.externals[0].graph_memory = memory;
    config.externals[0].graph_memory_count = 2;
  }

  void TearDown() override {
    graph.reset();
    from.reset();
    to.reset();
    OnCuda::TearDown();
  }

  static Floats Swapped(Floats values) {
    std::rotate(values.begin(), values.begin() + 32, values.end());
    return values;
  }

  std::optional<Array> from, to;
  std::optional<Graph> graph;
  void *memory[2] = {};
};

TEST_P(GraphKernel, IndependentNodesTakeTurnsWithItsMemory) {
  Register();
  for (heddle_capture capture : kCaptures) {
    config.capture = capture;
    config.devices = Devices(2);
    Session session(R"(heddle: 1
inputs: {x: "f32[3, 64]"}
outputs: {y: "f32[3, 64]"}
kernels: {pass: {args: [in f32 from, out f32 to]}}
nodes: [{for: i in range(3), nodes: [{kernel: pass, args: ["x[i]", "y[i]"]}]}]
)",
                    config);
    session.Write("x", Ramp(192, 0));
    session.Replay();
    Floats wanted;
    for (float first : {0.F, 64.F, 128.F})
      for (float value : Swapped(Ramp(64, first))) wanted.push_back(value);
    EXPECT_EQ(session.Read<float>("y"), wanted);
  }
}

TEST_P(GraphKernel, AViewInItsOwnMemoryIsNotCopied) {
  Register();
  UseInPlace({"x", "y"});
  Array elsewhere(Ramp(64, 100));
  Session session(kHead + "- {kernel: pass, args: [x, y]}\n", config);
  session.Bind("x", from->data());
  session.Bind("y", to->data());
  size_t copy_count = fake ? fake->history().Select(Op::kCopy).size() : 0;
  session.Replay();
  if (fake) {
    EXPECT_EQ(fake->history().Select(Op::kCopy).size(), copy_count + 2);
  }
  EXPECT_EQ(to->Read(), Swapped(Ramp(64, 0)));
  session.Bind("x", elsewhere.data());
  session.Replay();
  EXPECT_EQ(to->Read(), Swapped(Ramp(64, 100)));
}

TEST_P(GraphKernel, MayNotStageAViewInAnotherBuffer) {
  Register();
  UseInPlace({"x", "y"});
  Session session(kHead + "- {kernel: pass, args: [x, y]}\n", config);
  session.Bind("x", to->data());
  session.Bind("y", from->data());
  EXPECT_THAT(FailureOf([&] { session.Replay(); }).what(),
              HasSubstr("has argument 1 in the memory of 'y'"));
}

TEST_P(GraphKernel, AnotherBufferMayNotMoveToItsMemory) {
  Register();
  const std::string yaml = R"(heddle: 1
inputs: {x: "f32[64]", other: "f32[64]"}
outputs: {y: "f32[64]", z: "f32[64]"}
kernels: {pass: {args: [in f32 from, out f32 to]}}
nodes: [{kernel: pass, args: [x, y]}, {copy: {from: other, to: z}}]
)";
  for (bool is_in_place : {false, true}) {
    if (is_in_place) UseInPlace({"other"});
    Array elsewhere(Ramp(64, 100));
    Session session(yaml, config);
    session.Write("x", Ramp(64, 200));
    session.Bind("other", elsewhere.data());
    session.Replay();
    session.Bind("other", from->data());
    for (const auto &failure :
         {FailureOf([&] { session.Replay(); }), FailureOf([&] { GraphOf(session); })})
      EXPECT_THAT(failure.what(), HasSubstr("has argument 1 in the memory of 'other'"));
    session.Bind("other", elsewhere.data());
    session.Replay();
    EXPECT_EQ(session.Read<float>("y"), Swapped(Ramp(64, 200)));
    EXPECT_EQ(session.Read<float>("z"), Ramp(64, 100));
  }
}

TEST_P(GraphKernel, MayNotStageAViewInAnotherSlotsBuffer) {
  Register();
  UseInPlace({"x"});
  config.slot_count = 2;
  Array elsewhere(Ramp(64, 100));
  Session session(kHead + "- {kernel: pass, args: [x, y]}\n", config);
  heddle_error *err;
  for (uint32_t slot : {0, 1})
    Check(heddle_bind(session.exec(), slot, session.Buffer("x"), (slot ? elsewhere : *from).data(),
                      from->bytes(), &err),
          &err);
  session.Launch(0, nullptr);
  EXPECT_THAT(FailureOf([&] { session.Launch(1, nullptr); }).what(), HasSubstr("'x' in a slot"));
}

TEST_P(GraphKernel, IsNotReplicatedByAStream) {
  Register();
  const std::string yaml = kHead + "- {kernel: pass, args: [x, y]}\n";
  heddle_error *err;
  heddle_graph *parsed;
  heddle_stream *stream;
  Check(heddle_graph_parse(yaml.data(), yaml.size(), "g.yaml", &parsed, &err), &err);
  Handle<heddle_graph> own_graph(parsed, heddle_graph_destroy);
  Check(heddle_graph_register(parsed, config.externals.data(), &err), &err);
  Handle<heddle_machine> machine = OpenMachine(Devices(2));
  Check(heddle_stream_create(parsed, machine.get(), nullptr, nullptr, &stream, &err), &err);
  Handle<heddle_stream> own_stream(stream, heddle_stream_destroy);
  heddle_stream_info info = {sizeof info};
  Check(heddle_stream_describe(stream, &info, &err), &err);
  EXPECT_EQ(info.mode, HEDDLE_STREAM_SPREAD);
}

TEST_P(GraphKernel, TwoThatShareMemoryTakeTurnsOnOneDevice) {
  Register();
  config.externals.push_back(config.externals[0]);
  config.externals[1].name = "again";
  config.devices = Devices(2);
  auto yaml = [](const std::string &device) {
    return R"(heddle: 1
inputs: {x: "f32[2, 64]"}
outputs: {y: "f32[2, 64]"}
kernels: {pass: {args: [in f32 from, out f32 to]}, again: {args: [in f32 from, out f32 to]}}
nodes:
- {kernel: pass, args: ["x[0]", "y[0]"]}
- {kernel: again, args: ["x[1]", "y[1]"], device: )" +
           device + "}";
  };
  EXPECT_THAT(FailureOf([&] { Session(yaml("1"), config).exec(); }).what(),
              HasSubstr("share memory"));
  Session session(yaml("0"), config);
  session.Write("x", Ramp(128, 0));
  session.Replay();
  Floats wanted = Swapped(Ramp(64, 0));
  for (float value : Swapped(Ramp(64, 64))) wanted.push_back(value);
  EXPECT_EQ(session.Read<float>("y"), wanted);
}

TEST_P(GraphKernel, IsRefusedWhereItsNodesDoNotSuitIt) {
  Register();
  config.devices = Devices(2);
  auto refusal = [&](const std::string &yaml) -> std::string {
    return FailureOf([&] { Session(yaml, config).exec(); }).what();
  };
  EXPECT_THAT(
      refusal(kHead +
              "- {kernel: pass, args: [x, t]}\n- {kernel: pass, args: [t, y], device: 1}\n"),
      HasSubstr("must be on one device"));
  EXPECT_THAT(refusal("{heddle: 1, outputs: {y: f32}, kernels: {pass: {args: [f32 a, out f32 "
                      "to]}}, nodes: [{kernel: pass, args: [1, y]}]}"),
              HasSubstr("argument 1"));
  config.externals[0].graph_memory_count = 1;
  EXPECT_THAT(refusal(kHead + "- {kernel: pass, args: [x, y]}\n"), HasSubstr("with 1 addresses"));
  config.externals[0].enqueue = CopyOnStream;
  EXPECT_THAT(refusal(kHead + "- {kernel: pass, args: [x, y]}\n"),
              HasSubstr("both `graph` and `enqueue`"));
}

// ---- Other processes. A GPU needs two, as in tools/examples/share.c.

TEST(Ipc, EventsOrderTwoExecsOnSharedMemory) {
  CudaDouble fake(Hardware(1));
  {
    Handle<heddle_machine> machine = OpenMachine("0");
    heddle_error *err;
    heddle_ipc_handle of_memory, of_event, stale = {.bytes = 4};
    heddle_memory *memory[2];
    heddle_event *events[2];
    Check(heddle_memory_create_shared(machine.get(), 0, 256, &of_memory, &memory[0], &err), &err);
    Check(heddle_event_create(machine.get(), 0, &of_event, &events[0], &err), &err);
    EXPECT_EQ(heddle_memory_import(machine.get(), 0, &stale, &memory[1], nullptr), HEDDLE_INVALID);
    EXPECT_EQ(heddle_memory_import(machine.get(), 0, &of_event, &memory[1], nullptr),
              HEDDLE_INVALID);
    EXPECT_EQ(heddle_event_import(machine.get(), 0, &of_memory, &events[1], nullptr),
              HEDDLE_INVALID);
    EXPECT_EQ(heddle_event_import(OpenMachine("cpu:1").get(), 0, &of_event, &events[1], nullptr),
              HEDDLE_UNAVAILABLE);
    Check(heddle_memory_import(machine.get(), 0, &of_memory, &memory[1], &err), &err);
    Check(heddle_event_import(machine.get(), 0, &of_event, &events[1], &err), &err);
    {
      ASSERT_EQ(hd_cuda_open(&table, nullptr), HEDDLE_OK);
      Config config = OnGpus();
      config.as_written = true;
      const std::string yaml = kHead + "- {copy: {from: x, to: y}}\n";
      Session producer(yaml, config), consumer(yaml, config);
      Stream first, second;
      producer.Write("x", Ramp(64, 7));
      producer.Bind("y", heddle_memory_data(memory[0]));
      consumer.Bind("x", heddle_memory_data(memory[1]));
      producer.Launch(0, first.handle);
      Check(heddle_event_record(events[0], first.handle, &err), &err);
      Check(heddle_event_wait(events[1], second.handle, &err), &err);
      consumer.Launch(0, second.handle);
      EXPECT_EQ(consumer.Read<float>("y"), Ramp(64, 7));
    }
    for (int side : {1, 0}) {
      heddle_event_destroy(events[side]);
      heddle_memory_destroy(memory[side]);
    }
  }
  EXPECT_THAT(fake.history().Races(), IsEmpty());
  ExpectClean(fake);
}

std::string NameOf(const testing::TestParamInfo<bool> &info) {
  return info.param ? "Gpu" : "Double";
}

INSTANTIATE_TEST_SUITE_P(On, InPlace, testing::Bool(), NameOf);
INSTANTIATE_TEST_SUITE_P(On, Captured, testing::Bool(), NameOf);
INSTANTIATE_TEST_SUITE_P(On, GraphKernel, testing::Bool(), NameOf);

}  // namespace
}  // namespace test
