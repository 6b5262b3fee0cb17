// Merged kernels, with dropped, packed and coarsened blocks and with bands: random programs keep
// the bits of -O0, and the verifier objects to each kind of damage.
#include <random>
#include <set>

#include "tests/support/exercise.h"
#include "tests/support/random_graph.h"

extern "C" {
#include "engine/ir/merged.h"
}

namespace test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::vector<std::string> kOwn = {"own_pair",   "own_corner", "own_sides",   "own_twice",
                                       "own_choice", "own_byte",   "own_vector",  "own_long",
                                       "own_loop",   "own_atomic", "own_divided", "own_constant",
                                       "own_sine",   "own_double", "own_tile",    "strided"};
const std::vector<std::string> kFar = {"within_block", "shifted",  "stencil",
                                       "clamped",      "from_row", "gathered"};

// Of the target O, and the sources I and J.
const std::vector<std::string> kMaps = {"O = 3 * I + J",
                                        "O = I ^ u32(index())",
                                        "O[1:-1, 2:-1] = I[1:-1, 2:-1] + u32(index(0))",
                                        "O[3, :] = J[3, :] + 7",
                                        "O[:, 5] = J[:, 5] + 9",
                                        "O = u32(f32(I >> 9) * 0.75) + J"},
                               kFarMaps = {"O = I + I[2, :]", "O[1:, :] = I[:-1, :] + 1",
                                           "O[:, :-1] = I[:, 1:] - I[:, :-1]", "O = I"};

// Over the states a, b and c, and the temps t and u.
class Program {
 public:
  Program(int rows, int cols, int width, int height)
      : rows_(rows), cols_(cols), width_(width), height_(height) {}

  Program &Add(const std::string &kernel, char out, char in, char other, int k = 1) {
    kernels_.insert(kernel);
    std::ostringstream node;
    node << "      - {kernel: " << kernel << ", args: [" << out << ", " << in << ", " << other
         << ", " << rows_ << ", " << cols_ << ", " << k << "], grid: ["
         << (cols_ + width_ - 1) / width_ << ", " << (rows_ + height_ - 1) / height_
         << "], block: [" << width_ << ", " << height_ << "]}\n";
    nodes_ += node.str();
    return *this;
  }

  Program &AddMap(std::string line, char out, char in, char other) {
    for (char &c : line) c = c == 'O' ? out : c == 'I' ? in : c == 'J' ? other : c;
    nodes_ += "      - map: '" + line + "'\n";
    return *this;
  }

  std::string Yaml(int rounds = 1) const {
    std::string type = "'u32[" + std::to_string(rows_) + ", " + std::to_string(cols_) + "]'",
                text = "heddle: 1\nstate:\n";
    for (char name : {'a', 'b', 'c'})
      text += std::string("  ") + name + ": {type: " + type + ", init: 'u32(4e9 * rand(" +
              std::to_string(name) + "))'}\n";
    text += "temps: {t: " + type + ", u: " + type + "}\nkernels:\n";
    for (const std::string &kernel : kernels_) text += "  " + kernel + ": {file: merges.cu}\n";
    return text + "nodes:\n  - repeat: " + std::to_string(rounds) + "\n    nodes:\n" + nodes_;
  }

 private:
  int rows_, cols_, width_, height_;
  std::set<std::string> kernels_;
  std::string nodes_;
};

std::string RandomProgram(uint32_t seed) {
  static const int kBlocks[][2] = {{32, 8}, {4, 4}, {16, 1}, {5, 3}, {64, 2}, {16, 16}};
  std::mt19937 random(seed);
  auto draw = [&](size_t count) { return static_cast<int>(random() % count); };
  const int *block = kBlocks[draw(std::size(kBlocks))];
  bool is_large = draw(3) == 0;
  int rows = is_large ? 200 + draw(100) : 12 + draw(60),
      cols = 2 * (is_large ? 64 + draw(40) : 4 + draw(60));
  int far_share = draw(4), map_share = draw(3), favourite = draw(kOwn.size());
  Program program(rows, cols, block[0], block[1]);
  std::string ready = "abc";
  for (int left = 2 + draw(is_large ? 6 : 14); left > 0; left--) {
    char out = "abctu"[draw(5)], in = ready[draw(ready.size())], other = ready[draw(ready.size())];
    bool is_far = in != out && draw(4) < far_share, is_new = ready.find(out) == std::string::npos;
    std::string kernel =
        is_far ? kFar[draw(kFar.size())] : kOwn[draw(3) ? draw(kOwn.size()) : favourite];
    std::string map = is_far ? kFarMaps[draw(kFarMaps.size())] : kMaps[draw(kMaps.size())];
    if (is_new) kernel = "fill", map = kMaps[0], ready += out;
    if (draw(5) < map_share)
      program.AddMap(map, out, in, other);
    else
      program.Add(kernel, out, in, other, draw(5));
  }
  return program.Yaml(1 + draw(3));
}

// A loop over arrays that overflow the cache, with dependences that reach only a few rows.
std::string RandomSweeps(uint32_t seed) {
  static const char *const kKernels[] = {"stencil", "stencil",  "shifted",
                                         "clamped", "own_pair", "own_corner"};
  std::mt19937 random(seed);
  auto draw = [&](size_t count) { return static_cast<int>(random() % count); };
  Program program(700 + draw(100), 128 + draw(40), 32, 4 << draw(2));
  for (int step = 0, count = 2 + draw(3); step < count; step++) {
    char out = "abc"[step % 3], in = "cab"[step % 3];
    if (step && draw(3) == 0)
      program.AddMap(draw(3) ? kFarMaps[1] : kMaps[draw(3)], out, in, in);
    else
      program.Add(kKernels[draw(std::size(kKernels))], out, in, in, draw(3));
  }
  return program.Yaml(3 + draw(4));
}

// With one SM, small arrays fill the device and overflow its cache.
Session Plan(const std::string &yaml, const std::string &devices = "cpu:1",
             bool as_written = false) {
  Config config;
  config.devices = devices;
  config.path = "tests/passes/merges.yaml";
  config.sm_count = 1;
  config.as_written = as_written;
  return {yaml, config};
}

std::vector<uint32_t> Result(Session &session) {
  session.Replay();
  session.Replay();
  std::vector<uint32_t> all;
  for (const char *name : {"a", "b", "c"}) {
    std::vector<uint32_t> own = session.Read<uint32_t>(name);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

void NoteRewrites(const hd_executable &exe, std::set<std::string> &seen) {
  for (const hd_command *c = exe.commands.items; c < exe.commands.items + exe.commands.count; c++) {
    if (c->kind != HD_COMMAND_MERGED) continue;
    const hd_merged_kernel &kernel = *c->merged->kernel;
    if (kernel.body_count > 1) seen.insert("merged");
    if (kernel.dead_cells) seen.insert("dead stores");
    if (kernel.packing > 1) seen.insert("packed");
    if (kernel.coarsening > 1) seen.insert("coarsened");
    if (c->merged->run->command_count > 1) seen.insert("bands");
    if (c->merged->run->command_count == 1 &&
        hd_block_box_volume(&c->merged->blocks) <
            hd_launch_block_count(hd_member_step(&exe, c->members.items[0])->launch))
      seen.insert("dropped");
    for (uint32_t m = 0; m < kernel.body_count; m++) {
      if (kernel.bodies[m].follows_barrier) seen.insert("barrier");
      if (c->members.items[m].is_reshaped)
        seen.insert(kernel.body_count > 1 ? "merged map" : "map in bands");
    }
  }
}

class RandomPrograms : public testing::TestWithParam<const char *> {};

TEST_P(RandomPrograms, KeepTheBitsThatTheyHaveAsWritten) {
  REQUIRE_DEVICES(GetParam());
  std::set<std::string> seen;
  uint32_t count = Scaled(120);
  for (uint32_t seed = 0; seed < count; seed++) {
    std::string yaml = seed % 10 == 9 ? RandomSweeps(seed) : RandomProgram(seed);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + yaml);
    Session rewritten = Plan(yaml, GetParam()), plain = Plan(yaml, GetParam(), true);
    ASSERT_THAT(rewritten.Render("text"), Not(HasSubstr("does not assemble")));
    NoteRewrites(rewritten.executable(), seen);
    ASSERT_TRUE(Result(rewritten) == Result(plain));
  }
  EXPECT_GE(seen.size(), count < 120 ? 1U : 9U) << testing::PrintToString(seen);
}

INSTANTIATE_TEST_SUITE_P(On, RandomPrograms, testing::Values("cpu:1", "0"),
                         [](const auto &test) { return test.index ? "Gpu" : "Cpu"; });

TEST(MergedKernels, OfRandomProgramsAssemble) {
  CudaDouble cuda{Hardware(1)};
  for (uint32_t seed = 0; seed < Scaled(24); seed++)
    EXPECT_THAT(Plan(RandomProgram(seed), "0").Render("text"), Not(HasSubstr("does not assemble")))
        << seed;
}

// No two axes can be joined, and the kernel's rows end in the middle of the outermost.
TEST(MergedKernels, TakeAMapWithTheMostAxes) {
  Session session = Plan(R"(
heddle: 1
state:
  a: u32[4, 2, 2, 2, 2, 2, 2, 2]
  b: {type: "u32[4, 1, 2, 1, 2, 1, 2, 1]", init: 7}
kernels:
  rows:
    code: |
      __global__ void rows(unsigned *a) {
        if (threadIdx.x < 200) a[300 * threadIdx.y + threadIdx.x] = 1;
      }
nodes:
  - {kernel: rows, args: [a], grid: 1, block: [512, 2]}
  - map: a = a + b
)");
  session.Replay();
  std::vector<uint32_t> expected(512);
  for (size_t i = 0; i < expected.size(); i++) expected[i] = 7 + (i % 300 < 200);
  EXPECT_EQ(session.Read<uint32_t>("a"), expected);
  EXPECT_EQ(session.executable().commands.count, 1U);
}

TEST(MergedKernels, NeedNoMoreLocalMemoryThanTheirMembers) {
  Session session = Plan(
      Program(24, 64, 32, 8).Add("own_table", 'a', 'b', 'b').Add("fill", 'b', 'a', 'a').Yaml(8));
  const hd_commands &commands = session.executable().commands;
  ASSERT_EQ(commands.count, 8U);
  for (uint32_t c = 0; c < commands.count; c++) EXPECT_EQ(commands.items[c].members.count, 2U);
}

TEST(MergedKernels, PackNoBlocksIntoAWarpThatIsPromisedToBranchAsOne) {
  for (std::string branch : {"bra", "bra.uni"}) {
    Session session = Plan(R"(
heddle: 1
state: {a: "u32[4096]"}
kernels:
  odd:
    code: |
      __global__ void odd(unsigned *a) {
        unsigned x = 1;
        asm("{ .reg .pred p; setp.eq.u32 p, %1, 0; @p )" +
                           branch + R"( over; add.u32 %0, %0, 1; over: }"
            : "+r"(x) : "r"(blockIdx.x % 2));
        a[4 * blockIdx.x + threadIdx.x] = x;
      }
nodes:
  - {kernel: odd, args: [a], grid: 1024, block: 4}
)");
    std::set<std::string> seen;
    NoteRewrites(session.executable(), seen);
    EXPECT_EQ(seen.count("packed"), branch == "bra") << branch;
  }
}

// ---- Damage

// A copy of an executable that starts with a merged kernel.
class Damaged : public testing::Test {
 protected:
  void Copy(const Program &program, int rounds = 1) {
    session_ = std::make_unique<Session>(Plan(program.Yaml(rounds)));
    exe_ = session_->executable();
    commands_.assign(exe_.commands.items, exe_.commands.items + exe_.commands.count);
    exe_.commands.items = commands_.data();
    launches.resize(commands_.size());
    ASSERT_EQ(commands_[0].kind, HD_COMMAND_MERGED);
    kernel = *commands_[0].merged->kernel;
    bodies.assign(kernel.bodies, kernel.bodies + kernel.body_count);
    kernel.bodies = bodies.data();
    for (size_t c = 0; c < commands_.size(); c++) {
      if (commands_[c].kind != HD_COMMAND_MERGED) continue;
      launches[c] = *commands_[c].merged;
      if (launches[c].kernel == session_->executable().commands.items[0].merged->kernel)
        launches[c].kernel = &kernel;
      commands_[c].merged = &launches[c];
    }
    ASSERT_EQ(Objection(), "");
  }

  hd_merged_access *AccessesOf(size_t member) {
    accesses_.assign(bodies[member].accesses,
                     bodies[member].accesses + exe_.legality[bodies[member].function].sites.count);
    bodies[member].accesses = accesses_.data();
    return accesses_.data();
  }

  std::string Objection() { return test::Objection(session_->plan(), exe_); }

  hd_merged_kernel kernel = {};
  std::vector<hd_merged_body> bodies;
  std::vector<hd_merged_launch> launches;

 private:
  std::unique_ptr<Session> session_;
  hd_executable exe_ = {};
  std::vector<hd_command> commands_;
  std::vector<hd_merged_access> accesses_;
};

Program Small() { return {24, 64, 32, 8}; }

TEST_F(Damaged, ByTheLossOfABarrierIsRejected) {
  Copy(Small().Add("fill", 'a', 'b', 'b').Add("within_block", 'c', 'a', 'b'));
  ASSERT_TRUE(bodies.at(1).follows_barrier);
  bodies[1].follows_barrier = false;
  EXPECT_THAT(Objection(), HasSubstr("a thread that it does not wait for"));
}

TEST_F(Damaged, ByALoadThatPassesItsCellIsRejected) {
  Copy(Small().Add("fill", 'a', 'b', 'b').Add("fill", 'c', 'a', 'a'));
  ASSERT_EQ(bodies.size(), 2U);
  AccessesOf(1)->cell = HD_NONE;
  EXPECT_THAT(Objection(), HasSubstr("may miss a store"));
}

TEST_F(Damaged, ByALoadFromAnotherCellIsRejected) {
  Copy(
      Small().Add("fill", 'a', 'b', 'b').Add("fill", 'c', 'b', 'b').Add("own_pair", 'b', 'a', 'c'));
  ASSERT_EQ(bodies.size(), 3U);
  AccessesOf(1)->cell = 0;
  EXPECT_THAT(Objection(), HasSubstr("may miss a store"));
}

TEST_F(Damaged, ByTheLossOfAFlushIsRejected) {
  Copy(Small().Add("fill", 'a', 'b', 'b').Add("own_byte", 'c', 'a', 'a'));
  ASSERT_EQ(bodies.size(), 2U);
  AccessesOf(1)->flushed = 0;
  EXPECT_THAT(Objection(), HasSubstr("may miss a store"));
}

TEST_F(Damaged, ByTheLossOfAStoreToStateOrToALiveTempIsRejected) {
  for (char out : {'a', 't'}) {
    Copy(Small()
             .Add("fill", out, 'b', 'b')
             .Add("fill", 'c', out, out)
             .Add("from_row", 'b', out, 'c'));
    ASSERT_EQ(kernel.dead_cells, 0U);
    kernel.dead_cells = 1;
    EXPECT_THAT(Objection(), HasSubstr("loses a store"));
  }
}

TEST_F(Damaged, ByTheLossOfABlockThatWritesIsRejected) {
  Copy(Program(200, 200, 32, 8).Add("own_corner", 'a', 'b', 'b', 12));
  ASSERT_EQ(launches[0].blocks.first[1], 108U / 8);
  launches[0].blocks.first[1]++;
  EXPECT_THAT(Objection(), HasSubstr("leaves out blocks"));
}

TEST_F(Damaged, ByBandsThatLeanTooLittleOrOverlapIsRejected) {
  Copy(Program(1024, 512, 32, 8).Add("stencil", 'a', 'b', 'b').Add("stencil", 'b', 'a', 'a'), 8);
  ASSERT_GT(launches[0].run->command_count, 16U);
  uint32_t next = 2;
  while (launches.at(next).first_member != 1) next++;
  launches[next].blocks.first[1]--;
  EXPECT_THAT(Objection(), HasSubstr("runs the wrong blocks"));
  launches[1].blocks.end[1] = launches[next].blocks.first[1] += 2;
  EXPECT_THAT(Objection(), HasSubstr("may run ahead"));
}

}  // namespace
}  // namespace test
