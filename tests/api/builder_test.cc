// Graphs that are built by calls, against the files that say the same.
#include <regex.h>

#include <filesystem>
#include <random>

#include "tests/support/heap.h"
#include "tests/support/random_graph.h"

extern "C" {
#include "engine/load/yaml.h"
}

namespace test {
namespace {

using testing::HasSubstr;
using Graph = Handle<heddle_graph>;
using Calls = std::function<void(heddle_builder *)>;

Graph Build(const Calls &calls, const char *path = nullptr) {
  heddle_error *err;
  heddle_builder *builder;
  heddle_graph *graph;
  Check(heddle_builder_create(path, &builder, &err), &err);
  Handle<heddle_builder> own(builder, heddle_builder_destroy);
  calls(builder);
  Check(heddle_builder_finish(builder, &graph, &err), &err);
  return {graph, heddle_graph_destroy};
}

Graph Parse(const std::string &yaml, const char *path = nullptr) {
  heddle_error *err;
  heddle_graph *graph;
  Check(heddle_graph_parse(yaml.data(), yaml.size(), path, &graph, &err), &err);
  return {graph, heddle_graph_destroy};
}

Handle<heddle_plan> Compile(const Graph &graph) {
  heddle_error *err;
  heddle_machine *machine;
  heddle_plan *plan;
  Check(heddle_machine_open("cpu:4", nullptr, &machine, &err), &err);
  Handle<heddle_machine> own(machine, heddle_machine_destroy);
  Check(heddle_compile(graph.get(), machine, nullptr, &plan, &err), &err);
  return {plan, heddle_plan_destroy};
}

// The plan's JSON without its line numbers, which are all that may differ.
std::string Planned(const Graph &graph) {
  heddle_error *err;
  for (uint32_t k = 0; k < graph->graph->kernels.count; k++) {
    heddle_external_kernel stand_in = {sizeof stand_in, graph->graph->kernels.items[k].name,
                                       [](const heddle_host_call *) { return 1; }};
    Check(heddle_graph_register(graph.get(), &stand_in, &err), &err);
  }
  char *json;
  Check(heddle_plan_render(Compile(graph).get(), "json", &json, &err), &err);
  std::string kept;
  regex_t line;
  regcomp(&line, "@[0-9]+(#[0-9]+)?|\"line\": [0-9]+", REG_EXTENDED);
  const char *rest = json;
  for (regmatch_t match; !regexec(&line, rest, 1, &match, 0); rest += match.rm_eo)
    kept.append(rest, match.rm_so);
  kept += rest;
  regfree(&line);
  heddle_text_destroy(json);
  return kept;
}

constexpr char kEveryKind[] = R"yaml(heddle: 1
name: every kind
params: {n: 64, half: n / 2, cuts: [0, 16, 40, n]}
scalars: {gain: {type: f32, init: 2}, again: bool}
inputs: {x: {type: "f32[n, n]", init: index(), device: 1}}
outputs: {y: "f32[n, n]", total: f64, waves: "c64[n, half + 1]"}
state: {kept: {type: "f32[n, n]", memory: host}}
temps: {t: "f32[n, n]"}
structs: {Box: [int2 size, f32 scale], Pair: ["Box boxes[2]"]}
kernels:
  blur: {file: unread.cu, args: [in f32 src, out f32 dst, Pair pair], options: ["-DA=1,2"]}
  wipe: {file: unread.cu, args: [out f32 dst, i32 count]}
nodes:
  - {name: first, map: [t = x * gain, y = t + n % half], split: devices}
  - for: p in range(3)
    let: {lo: "cuts[p]", hi: "cuts[p + 1]"}
    nodes:
      - {kernel: wipe, args: ["t[lo:hi, :]", "max(hi - lo, 1)"], threads: n, cost: 40us}
  - kernel: blur
    args: {src: t, dst: y, pair: {boxes: [{size: [1, n], scale: gain}, {size: [2, 3], scale: 0}]}}
    grid: ["cdiv(n, 32)", 4]
    block: 32
    after: [first]
  - repeat: 3
    nodes: [gemm: {a: x, b: t, c: y, beta: 1}]
  - {if: again, nodes: [copy: {from: y, to: kept}], else: [reduce: total = sum(y)]}
  - {while: total < 9, max: 5, nodes: [map: total = total + 1]}
  - fft: {from: y, to: waves, axes: [1]}
)yaml";

void DeclareEveryKind(heddle_builder *b) {
  heddle_build_set(b, HEDDLE_TOP, "name", "every kind");
  heddle_build_param(b, "n", heddle_builder_format(b, "%d", 64));
  heddle_build_param(b, "half", "n / 2");
  heddle_build_list(b, HEDDLE_TOP, "params.cuts", "0, 16, 40, n");
  heddle_build_set(b, heddle_build_scalar(b, "gain", "f32"), "init", "2");
  heddle_build_scalar(b, "again", "bool");
  heddle_build_buffer(b, HEDDLE_TEMP, "t", "f32[n, n]");
  heddle_item x = heddle_build_buffer(b, HEDDLE_INPUT, "x", "f32[n, n]");
  heddle_build_buffer(b, HEDDLE_OUTPUT, "y", "f32[n, n]");
  heddle_build_buffer(b, HEDDLE_OUTPUT, "total", "f64");
  heddle_build_buffer(b, HEDDLE_OUTPUT, "waves", "c64[n, half + 1]");
  heddle_build_set(b, heddle_build_buffer(b, HEDDLE_STATE, "kept", "f32[n, n]"), "memory", "host");
  heddle_build_set(b, x, "init", "index()");
  heddle_build_set(b, x, "device", "1");
  heddle_build_list(b, HEDDLE_TOP, "structs.Box", "int2 size, f32 scale");
  heddle_build_list(b, HEDDLE_TOP, "structs.Pair", "Box boxes[2]");
  heddle_item blur = heddle_build_kernel(b, "blur", "in f32 src, out f32 dst, Pair pair");
  heddle_build_set(b, blur, "file", "unread.cu");
  heddle_build_set(b, blur, "options[]", "-DA=1,2");
  heddle_build_set(b, heddle_build_kernel(b, "wipe", "out f32 dst, i32 count"), "file",
                   "unread.cu");
}

void BuildEveryKind(heddle_builder *b) {
  heddle_item first = heddle_build_map(b, HEDDLE_TOP, "t = x * gain");
  heddle_build_set(b, first, "map[]", "y = t + n % half");
  heddle_build_set(b, first, "name", "first");
  heddle_build_set(b, first, "split", "devices");
  heddle_item parts = heddle_build_for(b, HEDDLE_TOP, "p in range(3)");
  heddle_build_set(b, parts, "let.lo", "cuts[p]");
  heddle_build_set(b, parts, "let.hi", "cuts[p + 1]");
  heddle_item blur = heddle_build_launch(b, HEDDLE_TOP, "blur", "");
  heddle_item wipe = heddle_build_launch(b, parts, "wipe", "t[lo:hi, :], max(hi - lo, 1)");
  heddle_build_set(b, wipe, "threads", "n");
  heddle_build_set(b, wipe, "cost", "40us");
  heddle_build_set(b, blur, "args.src", "t");
  heddle_build_set(b, blur, "args.dst", "y");
  heddle_build_list(b, blur, "args.pair.boxes[].size", "1, n");
  heddle_build_list(b, blur, "args.pair.boxes[1].size", "2,3");
  heddle_build_set(b, blur, "args.pair.boxes[0].scale", "gain");
  heddle_build_set(b, blur, "args.pair.boxes[1].scale", "0");
  heddle_build_list(b, blur, "grid", " cdiv(n, 32) , 4 ");
  heddle_build_set(b, blur, "block", "32");
  heddle_build_list(b, blur, "after", "first");
  heddle_item rounds = heddle_build_repeat(b, HEDDLE_TOP, "3");
  heddle_build_set(b, heddle_build_gemm(b, rounds, "x", "t", "y"), "gemm.beta", "1");
  heddle_item choice = heddle_build_if(b, HEDDLE_TOP, "again");
  heddle_build_reduce(b, heddle_build_else(b, choice), "total = sum(y)");
  heddle_build_copy(b, choice, "y", "kept");
  heddle_build_map(b, heddle_build_while(b, HEDDLE_TOP, "total < 9", "5"), "total = total + 1");
  heddle_build_list(b, heddle_build_fft(b, HEDDLE_TOP, "y", "waves"), "fft.axes", "1");
  DeclareEveryKind(b);
}

TEST(Builder, EachCallSaysWhatItsKeyDoesInAFile) {
  EXPECT_EQ(Planned(Build(BuildEveryKind)), Planned(Parse(kEveryKind)));
}

TEST(Builder, ASubGraphIsABlock) {
  Graph built = Build([](heddle_builder *b) {
    heddle_build_buffer(b, HEDDLE_STATE, "u", "f32[8]");
    heddle_build_buffer(b, HEDDLE_STATE, "v", "f32[8]");
    heddle_build_list(b, heddle_build_scalar(b, "n", "i32"), "range", "0, 5");
    heddle_item step = heddle_build_graph(b, "step", "in f32 a, out f32 z");
    heddle_build_set(b, heddle_build_map(b, step, "z = roll(a, 1)"), "name", "turn");
    heddle_item loop = heddle_build_repeat(b, HEDDLE_TOP, "n");
    heddle_build_set(b, loop, "name", "loop");
    heddle_build_list(b, loop, "swap", "u, v");
    heddle_build_set(b, heddle_build_call(b, loop, "step", "u, v"), "name", "one");
  });
  EXPECT_EQ(Planned(built), Planned(Parse(R"yaml(heddle: 1
state: {u: "f32[8]", v: "f32[8]"}
scalars: {n: {type: i32, range: [0, 5]}}
graphs:
  step: {args: [in f32 a, out f32 z], nodes: [{name: turn, map: "z = roll(a, 1)"}]}
nodes:
  - {name: loop, repeat: n, swap: [u, v], nodes: [{name: one, call: step, args: [u, v]}]}
)yaml")));
}

// Says all that is in a file's tree, leaf by leaf.
void Dictate(heddle_builder *b, const hd_yaml *node, const std::string &key) {
  if (key == "heddle" || (node->kind == HD_YAML_TEXT && !*node->text)) return;
  if (node->kind == HD_YAML_TEXT) return heddle_build_set(b, HEDDLE_TOP, key.c_str(), node->text);
  if (node->kind == HD_YAML_LIST) heddle_build_list(b, HEDDLE_TOP, key.c_str(), "");
  for (uint32_t i = 0; i < node->items.count; i++)
    Dictate(b, node->items.items[i],
            node->kind == HD_YAML_LIST
                ? key + "[" + std::to_string(i) + "]"
                : key + (key.empty() ? "" : ".") + node->keys.items[i]->text);
}

void ExpectSamePlan(const std::string &yaml, const std::string &path) {
  hd_arena *arena;
  std::pair<hd_bytes, const hd_yaml *> file = {{yaml.data(), yaml.size()}, nullptr};
  hd_arena_work parse = [](void *context, hd_arena *into, hd_error *err) {
    auto *given = static_cast<decltype(file) *>(context);
    return hd_yaml_parse(given->first, into, &given->second, err);
  };
  ASSERT_EQ(hd_arena_run(parse, &file, &arena, nullptr), HEDDLE_OK);
  Handle<hd_arena> own(arena, hd_arena_destroy);
  Graph built = Build([&](heddle_builder *b) { Dictate(b, file.second, ""); }, path.c_str());
  EXPECT_EQ(Planned(built), Planned(Parse(yaml, path.c_str()))) << path;
}

TEST(Builder, CanSayAnyFile) {
  for (uint32_t seed = 0; seed < 10; seed++) ExpectSamePlan(RandomGraph(seed, 4).yaml, "random");
  int examples = 0;
  for (const auto &file : std::filesystem::directory_iterator("graphs")) {
    if (file.path().extension() != ".yaml") continue;
    if (file.path().stem() == "gpt2") continue;  // It needs a file of weights.
    ExpectSamePlan(ReadFile(file.path()), file.path());
    examples++;
  }
  EXPECT_GE(examples, 5);
}

// The calls are lines 2 and 3, and the map's item is 2.
void Start(heddle_builder *b) {
  heddle_build_buffer(b, HEDDLE_OUTPUT, "y", "f32[4]");
  heddle_build_map(b, HEDDLE_TOP, "y = 1");
}

Failure FailureAfterStart(const Calls &calls) {
  return FailureOf([&] { Compile(Build([&](heddle_builder *b) { Start(b), calls(b); })); });
}

TEST(Builder, AnErrorQuotesTheCall) {
  EXPECT_STREQ(
      FailureAfterStart([](auto *b) { heddle_build_set(b, 2, "split", "2 * devises"); }).what(),
      "<builder>:4:42: error: unknown name 'devises'; did you mean 'devices'?\n"
      "    4 | heddle_build_set(b, map@3, \"split\", \"2 * devises\")\n"
      "      |                                          ^\n");
  EXPECT_THAT(FailureAfterStart([](auto *b) { heddle_build_map(b, 0, "y[7] = 1"); }).what(),
              HasSubstr("    4 | heddle_build_map(b, HEDDLE_TOP, \"y[7] = 1\")"))
      << "planning finds this one, after the builder is gone";
  Failure in_list = FailureAfterStart([](auto *b) {
    heddle_build_set(b, HEDDLE_TOP, "description", "two\nlines");
    heddle_build_list(b, HEDDLE_TOP, "params.p", "1,\n 2, 3 + q");
  });
  EXPECT_EQ(std::make_pair(in_list.line, in_list.column), std::make_pair(7U, 9U));
}

TEST(Builder, AnErrorInAKernelQuotesItsLineOfCode) {
  if (!HasCompiler()) GTEST_SKIP() << "no NVRTC";
  Failure failure = FailureAfterStart([](auto *b) {
    heddle_item kernel = heddle_build_kernel(b, "k", "");
    heddle_build_set(b, kernel, "code", "__global__ void k() {\n  missing();\n}");
    heddle_build_set(b, heddle_build_launch(b, HEDDLE_TOP, "k", ""), "threads", "1");
  });
  EXPECT_THAT(failure.what(), HasSubstr("    6 |   missing();\n"));
}

TEST(Builder, WrongCallsAreRefused) {
  const std::pair<const char *, void (*)(heddle_builder *)> kCases[] = {
      {"an argument is NULL", [](auto *b) { heddle_build_copy(b, 0, "y", nullptr); }},
      {"an argument is NULL", [](auto *b) { heddle_build_scalar(b, nullptr, "f32"); }},
      {"not UTF-8", [](auto *b) { heddle_build_set(b, 2, "name", "caf\xe9"); }},
      {"not UTF-8", [](auto *b) { heddle_build_set(b, 2, "name", "\xed\xa0\x80"); }},
      {"not UTF-8", [](auto *b) { heddle_build_set(b, 2, "name", "\xc0\xaf"); }},
      {"9 is no item", [](auto *b) { heddle_build_map(b, 9, "y = 2"); }},
      {"3 is no item", [](auto *b) { heddle_build_set(b, 3, "name", "self"); }},
      {"not in the map from line 3", [](auto *b) { heddle_build_map(b, 2, "y = 2"); }},
      {"not in the buffer from line 2", [](auto *b) { heddle_build_map(b, 1, "y = 2"); }},
      {"has an 'else'", [](auto *b) { heddle_build_else(b, 2); }},
      {"on line 2 too", [](auto *b) { heddle_build_buffer(b, HEDDLE_OUTPUT, "y", "f32"); }},
      {"already the name", [](auto *b) { heddle_build_buffer(b, HEDDLE_TEMP, "y", "f32"); }},
      {"'map' is repeated", [](auto *b) { heddle_build_set(b, 2, "map", "y = 2"); }},
      {"did you mean 'split'", [](auto *b) { heddle_build_set(b, 2, "spilt", "2"); }},
      {"single value from line 3", [](auto *b) { heddle_build_set(b, 2, "map.x", "2"); }},
      {"it is no list", [](auto *b) { heddle_build_list(b, 0, "outputs", "2"); }},
      {"element 0 must be given", [](auto *b) { heddle_build_set(b, 2, "after[1]", "a"); }},
      {"a value is missing", [](auto *b) { heddle_build_list(b, 2, "after", "a,,b"); }},
      {"is no key", [](auto *b) { heddle_build_set(b, 2, "", "a"); }},
      {"is no key", [](auto *b) { heddle_build_set(b, 2, "after[", "a"); }},
      {"is no key", [](auto *b) { heddle_build_set(b, 2, "after[]x", "a"); }},
      {"is no key", [](auto *b) { heddle_build_set(b, 2, "after.", "a"); }},
  };
  for (const auto &[message, call] : kCases) {
    Failure failure = FailureAfterStart(call);
    EXPECT_THAT(failure.what(), HasSubstr(message));
    EXPECT_TRUE(failure.status == HEDDLE_INVALID && failure.line == 4) << failure.what();
  }
  Failure deep = FailureAfterStart([](auto *b) {
    for (heddle_item block = HEDDLE_TOP; block < 1000;) block = heddle_build_repeat(b, block, "1");
  });
  EXPECT_THAT(deep.what(), HasSubstr("nested more than"));
  Start(nullptr);
  heddle_graph *graph;
  EXPECT_EQ(heddle_builder_finish(nullptr, &graph, nullptr), HEDDLE_INVALID);
}

TEST(Builder, RandomCallsGiveAGraphOrAnErrorWithAPlace) {
  const char *const kWords[] = {
      "nodes", "nodes[0]", "nodes[].map", "else", "if", "map[]",  "y = 1",
      "y",     "outputs",  "outputs.y",   "name", "1",  "let.a",  "",
      "f32",   "params.n", "kernels.k",   "args", "é",  "a, (b,", "heddle"};
  std::mt19937 random(1);
  auto word = [&] { return kWords[random() % std::size(kWords)]; };
  int built = 0;
  for (int round = 0; round < 3000; round++) {
    try {
      Build([&](heddle_builder *b) {
        Start(b);
        heddle_build_if(b, HEDDLE_TOP, "1");
        for (uint32_t calls = 1 + random() % 3; calls > 0; calls--) {
          uint32_t item = random() % 5, kind = random() % 5;
          const char *first = word(), *second = word();
          if (kind == 0) heddle_build_set(b, item, first, second);
          if (kind == 1) heddle_build_list(b, item, first, second);
          if (kind == 2) heddle_build_map(b, item, first);
          if (kind == 3) heddle_build_else(b, item);
          if (kind == 4) heddle_build_kernel(b, first, second);
        }
      });
      built++;
    } catch (const Failure &failure) {
      ASSERT_TRUE(failure.status == HEDDLE_INVALID && failure.line && failure.line <= 7)
          << failure.what();
    }
  }
  EXPECT_GT(built, 20);
}

TEST(Builder, MayBeFinishedAgainAfterMoreCalls) {
  heddle_graph *early = nullptr;
  Graph late = Build([&](heddle_builder *b) {
    Start(b);
    EXPECT_EQ(heddle_builder_finish(b, &early, nullptr), HEDDLE_OK);
    heddle_build_buffer(b, HEDDLE_OUTPUT, "z", "f32");
  });
  EXPECT_EQ(heddle_plan_buffer_count(Compile({early, heddle_graph_destroy}).get()), 1U);
  EXPECT_EQ(heddle_plan_buffer_count(Compile(late).get()), 2U);
}

TEST(Builder, EachAllocationMayFail) {
  uint64_t before = AllocationCount();
  Build(BuildEveryKind);
  for (uint64_t countdown = AllocationCount() - before; countdown > 0; countdown--) {
    FailAllocation(countdown);
    EXPECT_EQ(FailureOf([] { Build(BuildEveryKind); }).status, HEDDLE_NO_MEMORY);
  }
}

}  // namespace
}  // namespace test
