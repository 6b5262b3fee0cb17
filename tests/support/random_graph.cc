#include "tests/support/random_graph.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <set>
#include <utility>

#include "tests/support/dice.h"

namespace test {
namespace {

using Action = RandomGraph::Action;
using Memory = RandomGraph::Memory;
using std::string;
using std::to_string;

// Every element of the result depends on every element of the source.
constexpr char kKernels[] = R"(kernels:
  mix:
    args: [in u32 src, i32 src_count, out u32 dst, i32 count, u32 salt]
    code: &code |
      __device__ unsigned digest(const unsigned *src, int count, unsigned sum) {
        for (int j = 0; j < count; j++) sum = sum * 31 + src[j];
        return sum;
      }
      __global__ void mix(const unsigned *src, int src_count, unsigned *dst, int count, unsigned salt) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < count) dst[i] = digest(src, src_count, salt + i);
      }
      __global__ void stir(const unsigned *src, int src_count, unsigned *dst, int count, unsigned salt) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < count) dst[i] = digest(src, src_count, salt + dst[i]);
      }
  stir:
    args: [in u32 src, i32 src_count, inout u32 dst, i32 count, u32 salt]
    code: *code
)";

uint32_t Digest(const uint32_t *src, int count, uint32_t sum) {
  for (int j = 0; j < count; j++) sum = sum * 31 + src[j];
  return sum;
}

template <bool kStirs>
int HostKernel(const heddle_host_call *call) {
  auto *dst = Arg<uint32_t *>(call, 2);
  for (int i = 0; i < Arg<int>(call, 3); i++)
    dst[i] = Digest(Arg<uint32_t *>(call, 0), Arg<int>(call, 1),
                    Arg<uint32_t>(call, 4) + (kStirs ? dst[i] : i));
  return 0;
}

struct View {
  int buffer = 0;
  string text;
  std::vector<int> shape;
  std::vector<int> elements;  // Flat indices, in row-major order.

  int size() const { return static_cast<int>(elements.size()); }
  bool Overlaps(const View &other) const {
    return buffer == other.buffer &&
           std::find_first_of(elements.begin(), elements.end(), other.elements.begin(),
                              other.elements.end()) != elements.end();
  }
  bool IsContiguous() const { return elements.back() - elements.front() + 1 == size(); }
  Values Load(const Memory &memory) const {
    Values loaded;
    for (int element : elements) loaded.push_back(memory.buffers[buffer].values[element]);
    return loaded;
  }
  uint32_t &At(Memory &memory, int i) const { return memory.buffers[buffer].values[elements[i]]; }
};

// The element of `source` that NumPy's broadcasting pairs with element `i` of `target`.
int Broadcast(const View &source, const View &target, int i) {
  int index = 0, stride = 1;
  for (size_t back = 1; back <= source.shape.size(); back++) {
    int extent = target.shape[target.shape.size() - back],
        own = source.shape[source.shape.size() - back];
    index += own == 1 ? 0 : i % extent * stride;
    stride *= own;
    i /= extent;
  }
  return index;
}

Action KernelAction(const View &src, const View &dst, bool stirs, uint32_t salt) {
  return [=](Memory &memory) {
    Values loaded = src.Load(memory);
    for (int i = 0; i < dst.size(); i++)
      dst.At(memory, i) =
          Digest(loaded.data(), src.size(), memory.scalar + salt + (stirs ? dst.At(memory, i) : i));
  };
}

// The element of the result that element `i` of `domain` goes to. An axis of -1 stands for all.
int Destination(const View &domain, int axis, int i) {
  if (axis < 0) return 0;
  int inner =
      std::accumulate(domain.shape.begin() + axis + 1, domain.shape.end(), 1, std::multiplies<>());
  return i / inner / domain.shape[axis] * inner + i % inner;
}

// A sum wraps to the target's 32 bits.
uint32_t Combine(const string &op, uint32_t a, uint32_t b) {
  return op == "sum" ? a + b : op == "min" ? std::min(a, b) : std::max(a, b);
}

// To `bits` significant ones, and to even on a tie.
uint32_t Rounded(uint32_t value, int bits) {
  int exponent;
  double fraction = std::frexp(value, &exponent);
  return static_cast<uint32_t>(
      std::ldexp(std::nearbyint(std::ldexp(fraction, bits)), exponent - bits));
}

// The upper 24 bits of Philox4x32-10, as docs/reference/expressions.md defines `rand`.
uint32_t Philox(uint32_t seed, uint32_t position) {
  std::array<uint32_t, 4> words = {position / 4, 0, 0, 0};
  for (uint32_t round = 0; round < 10; round++) {
    uint64_t a = uint64_t{0xD2511F53} * words[0], b = uint64_t{0xCD9E8D57} * words[2];
    words = {static_cast<uint32_t>(b >> 32) ^ words[1] ^ (seed + round * 0x9E3779B9),
             static_cast<uint32_t>(b),
             static_cast<uint32_t>(a >> 32) ^ words[3] ^ round * 0xBB67AE85,
             static_cast<uint32_t>(a)};
  }
  return words[position % 4] >> 8;
}

// A way through other types and back to u32, from the value `$` at position `i`.
struct Detour {
  string text;
  uint32_t (*apply)(uint32_t value, uint32_t i);
};

const Detour kNoDetour = {"$", [](uint32_t v, uint32_t) { return v; }};
const std::vector<Detour> kDetours = {
    {"u32(f16($ >> 17))", [](uint32_t v, uint32_t) { return Rounded(v >> 17, 11); }},
    {"u32(bf16($ >> 8))", [](uint32_t v, uint32_t) { return Rounded(v >> 8, 8); }},
    {"u32(imag(c64($ >> 16) * (2 + 3j) + 1j))",
     [](uint32_t v, uint32_t) { return (v >> 16) * 3 + 1; }},
    {"u32(rand($) * 16777216)", Philox}};

constexpr int kDeepest = 3;

class Generator : SeededDice {
 public:
  Generator(uint32_t seed, int device_count, RandomGraph &graph)
      : SeededDice(seed),
        device_count_(device_count),
        yaml_(graph.yaml),
        buffers_(graph.memory.buffers) {
    pin_percent_ = Pick<int>({0, 50, 100, 100});
    // The kernels are on the same lines in every graph, so they are compiled only once.
    yaml_ = "heddle: 1\nscalars:\n  gain: u32\n" + string(kKernels);
    DeclareBuffers();
    yaml_ += "nodes:\n";
    graph.body = Nodes("", 0, Between(3, 14));
  }

 private:
  string AnyDevice() { return to_string(Between(0, device_count_ - 1)); }

  void DeclareBuffer(heddle_role role) {
    auto shape = Pick<std::vector<int>>(
        {{}, {9}, {48}, {48}, {6, 5}, {6, 5}, {24, 3}, {4, 3, 5}, {3, 4, 3, 3}});
    RandomGraph::Buffer buffer = {"b" + to_string(buffers_.size()), role, shape, {}, {}};
    yaml_ += "  " + buffer.name + ":\n    type: u32";
    for (size_t axis = 0; axis < shape.size(); axis++)
      yaml_ += (axis ? "," : "[") + to_string(shape[axis]);
    yaml_ += shape.empty() ? "\n" : "]\n";
    int slope = role == HEDDLE_INPUT || (role != HEDDLE_TEMP && Chance(60)) ? Between(1, 99) : 0;
    if (slope) yaml_ += "    init: (index() + 1) * " + to_string(slope) + "\n";
    if (Chance(15)) {
      if (Chance(40)) yaml_ += "    memory: peer\n";
      buffer.home = Between(0, device_count_ - 1);
      yaml_ += "    device: " + to_string(buffer.home) + "\n";
    } else if (Chance(12)) {
      auto kind = Pick<string>({"host", "mapped", "managed"});
      buffer.home = kind == "managed" ? HD_MANAGED : HD_HOST;
      yaml_ += "    memory: " + kind + "\n";
    }
    int size = std::accumulate(shape.begin(), shape.end(), 1, std::multiplies<>());
    for (int i = 0; i < size; i++) buffer.initial.push_back((i + 1) * slope);
    buffer.values = buffer.initial;
    buffers_.push_back(buffer);
    defined_.emplace_back(size, role != HEDDLE_TEMP);
  }

  void DeclareBuffers() {
    const char *sections[] = {"inputs", "outputs", "state", "temps"};
    for (heddle_role role : {HEDDLE_INPUT, HEDDLE_OUTPUT, HEDDLE_STATE, HEDDLE_TEMP}) {
      yaml_ += string(sections[role]) + ":\n";
      for (int count = Between(role < HEDDLE_STATE, role == HEDDLE_TEMP ? 5 : 2); count > 0;
           count--)
        DeclareBuffer(role);
    }
    for (int depth = 0; depth < kDeepest; depth++) yaml_ += "  left" + to_string(depth) + ": u32\n";
  }

  // An extent of 0 stands for an index.
  View MakeView(int buffer, const std::vector<int> &starts, const std::vector<int> &extents) {
    View view = {buffer, buffers_[buffer].name, {}, {0}};
    for (size_t axis = 0; axis < starts.size(); axis++) {
      view.text += (axis ? "," : "[") + to_string(starts[axis]);
      if (extents[axis]) view.text += ":" + to_string(starts[axis] + extents[axis]);
      if (extents[axis]) view.shape.push_back(extents[axis]);
      std::vector<int> next;
      for (int outer : view.elements)
        for (int i = 0; i < std::max(extents[axis], 1); i++)
          next.push_back(outer * buffers_[buffer].shape[axis] + starts[axis] + i);
      view.elements = next;
    }
    if (!starts.empty()) view.text += "]";
    return view;
  }

  // With `like`, one that is likely to have that shape, or to broadcast to it.
  View AnyView(const View *like) {
    int buffer = Between(0, static_cast<int>(buffers_.size()) - 1);
    const std::vector<int> &shape = buffers_[buffer].shape;
    std::vector<int> starts(shape.size()), extents(shape.size());
    std::vector<int> wanted = like ? like->shape : std::vector<int>();
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (!like) {
        extents[axis] = Chance(45) ? shape[axis] : Between(0, shape[axis]);
      } else if (!wanted.empty() && wanted.back() <= shape[axis] && Chance(90)) {
        extents[axis] = Chance(90) ? wanted.back() : 1;
        wanted.pop_back();
      }
      starts[axis] = Between(0, shape[axis] - std::max(extents[axis], 1));
    }
    return MakeView(buffer, starts, extents);
  }

  bool IsDefined(const View &view) {
    return std::all_of(view.elements.begin(), view.elements.end(),
                       [&](int e) { return defined_[view.buffer][e]; });
  }
  void Define(const View &view) {
    for (int element : view.elements) defined_[view.buffer][element] = true;
  }

  template <typename Test>
  bool Find(View &view, const View *like, Test accepts) {
    for (int attempt = 0; attempt < 40; attempt++)
      if (view = AnyView(like); accepts(view)) return true;
    return false;
  }
  bool FindTarget(View &view, bool contiguous) {
    return Find(view, nullptr, [&](const View &v) {
      return buffers_[v.buffer].role != HEDDLE_INPUT && (!contiguous || v.IsContiguous());
    });
  }
  bool FindKernelSource(View &view, const View &target) {
    return Find(view, nullptr, [&](const View &v) {
      return v.IsContiguous() && IsDefined(v) && !v.Overlaps(target);
    });
  }
  string MaybeSplit() {
    return Chance(40) ? ", split: " + Pick<string>({"devices", "2", "3", "24"}) : "";
  }

  // Each of these leaves the node's keys in `text`, and returns no action if it found no views.

  Action Map(string &text) {
    View target, source;
    if (!FindTarget(target, false)) return {};
    std::vector<View> sources;
    if (IsDefined(target) && Chance(50)) sources.push_back(target);
    for (int count = Between(0, 3); count > 0; count--)
      if (Find(source, &target, [&](const View &v) { return IsDefined(v) && !v.Overlaps(target); }))
        sources.push_back(source);
    uint32_t salt = Between(0, 999);
    Detour detour = Chance(10) ? Pick(kDetours) : kNoDetour;
    string value = detour.text + " + " + to_string(salt);
    value.replace(value.find('$'), 1, "(u32(index()) ^ gain)");
    for (const View &view : sources) value = "(" + value.append(") * 31 + ") + view.text;
    text = "map: '" + target.text + " = " + value + "'" + MaybeSplit();
    Define(target);
    return [=](Memory &memory) {
      for (int i = 0; i < target.size(); i++) {
        uint32_t sum = detour.apply(i ^ memory.scalar, i) + salt;
        for (const View &view : sources)
          sum = sum * 31 + view.At(memory, Broadcast(view, target, i));
        target.At(memory, i) = sum;
      }
    };
  }

  Action Reduce(string &text) {
    View domain, other, result, target;
    auto is_defined = [&](const View &v) { return IsDefined(v); };
    if (!Find(domain, nullptr, is_defined) || !Find(other, &domain, is_defined)) return {};
    int rank = static_cast<int>(domain.shape.size()), axis = Between(-1, rank - 1);
    for (int kept = 0; axis >= 0 && kept < rank; kept++)
      if (kept != axis) result.shape.push_back(domain.shape[kept]);
    auto fits = [&](const View &v) {
      return v.shape == result.shape && buffers_[v.buffer].role != HEDDLE_INPUT &&
             !v.Overlaps(domain) && !v.Overlaps(other);
    };
    if (!Find(target, &result, fits)) return {};
    auto op = Pick<string>({"sum", "sum", "min", "max"});
    text = "reduce: '" + target.text + " = " + op + "((u32(index()) ^ gain) * " + domain.text +
           " + " + other.text +
           (axis < 0 ? "" : ", axis=" + to_string(Chance(50) ? axis : axis - rank)) + ")'" +
           MaybeSplit();
    Define(target);
    return [=](Memory &memory) {
      for (int i = 0; i < target.size(); i++) target.At(memory, i) = op == "min" ? UINT32_MAX : 0;
      for (int i = 0; i < domain.size(); i++) {
        uint32_t value = (i ^ memory.scalar) * domain.At(memory, i) +
                         other.At(memory, Broadcast(other, domain, i));
        uint32_t &total = target.At(memory, Destination(domain, axis, i));
        total = Combine(op, total, value);
      }
    };
  }

  Action Copy(string &text) {
    View to, from;
    auto fits = [&](const View &v) {
      return v.shape == to.shape && IsDefined(v) && !v.Overlaps(to);
    };
    if (!FindTarget(to, false) || !Find(from, &to, fits)) return {};
    text = "copy: {from: '" + from.text + "', to: '" + to.text + "'}" + MaybeSplit();
    Define(to);
    return [=](Memory &memory) {
      for (int i = 0; i < to.size(); i++) to.At(memory, i) = from.At(memory, i);
    };
  }

  static string Launch(bool stirs, const View &src, const string &dst, int count,
                       const string &salt) {
    return string("kernel: ") + (stirs ? "stir" : "mix") + ", args: ['" + src.text + "', " +
           to_string(src.size()) + ", '" + dst + "', " + to_string(count) + ", gain + " + salt +
           "], threads: " + to_string(count);
  }

  Action Kernel(string &text) {
    View dst, src;
    if (!FindTarget(dst, true) || !FindKernelSource(src, dst)) return {};
    bool stirs = IsDefined(dst) && Chance(50);
    uint32_t salt = Between(0, 999);
    text = Launch(stirs, src, dst.text, dst.size(), to_string(salt));
    Define(dst);
    return KernelAction(src, dst, stirs, salt);
  }

  // Many readers of one view, each writing a row: two of these in turn are all-to-all.
  Action Fan(string &text) {
    int buffer = Between(0, static_cast<int>(buffers_.size()) - 1);
    View whole = MakeView(buffer, std::vector<int>(buffers_[buffer].shape.size()),
                          buffers_[buffer].shape),
         src;
    if (whole.shape.empty() || buffers_[buffer].role == HEDDLE_INPUT ||
        !FindKernelSource(src, whole))
      return {};
    std::vector<Action> rows;
    std::vector<int> starts(whole.shape.size()), extents = whole.shape;
    for (extents[0] = 0; starts[0] < whole.shape[0]; starts[0]++)
      rows.push_back(KernelAction(src, MakeView(buffer, starts, extents), false, starts[0]));
    text = "for: i in range(" + to_string(rows.size()) + "), nodes: [{" +
           Launch(false, src, buffers_[buffer].name + "[i]", whole.size() / whole.shape[0], "i") +
           (spreads_ && Chance(pin_percent_) ? ", device: i % devices" : "") + "}]";
    Define(whole);
    return InOrder(rows, 1);
  }

  static Action InOrder(const std::vector<Action> &actions, int rounds) {
    return [=](Memory &memory) {
      for (int round = 0; round < rounds; round++)
        for (const Action &action : actions) action(memory);
    };
  }

  // ---- Blocks

  struct Spot {
    string indent;
    int depth;
    string keys;  // Its name, and its `after`.
  };

  struct Condition {
    string text;
    std::function<uint32_t(Memory &)> value;
  };

  // Its value is 0, 1 or 2.
  Condition AnyCondition() {
    View one, scalar;
    uint32_t salt = Between(0, 999);
    bool reads = Chance(80) && Find(one, &scalar, [&](const View &v) { return IsDefined(v); });
    return {"(" + (reads ? one.text + " + " : "") + "gain + " + to_string(salt) + ") % 3",
            [=](Memory &memory) {
              return ((reads ? one.At(memory, 0) : 0) + memory.scalar + salt) % 3;
            }};
  }

  void Open(const Spot &at, const std::vector<string> &lines) {
    yaml_ += at.indent + "- " + lines[0] + "\n" + at.keys;
    for (size_t i = 1; i < lines.size(); i++) yaml_ += at.indent + "  " + lines[i] + "\n";
  }

  // Half of the bodies of conditionals have no pins or costs of their own, and so stay on one
  // device.
  Action Body(const Spot &at, const string &key, int fewest, bool may_stay) {
    int count = Between(fewest, may_stay ? 4 : 6);
    yaml_ += at.indent + "  " + key + (count ? ":\n" : ": []\n");
    bool spread = std::exchange(spreads_, spreads_ && (!may_stay || Chance(50)));
    Action action = Nodes(at.indent + "  ", at.depth + 1, count);
    spreads_ = spread;
    return action;
  }

  Action Repeat(const Spot &at) {
    int rounds = Between(1, 4);
    Open(at, {"repeat: " + to_string(rounds)});
    return InOrder({Body(at, "nodes", 1, false)}, rounds);
  }

  Action If(const Spot &at) {
    Condition condition = AnyCondition();
    Open(at, {"if: " + condition.text});
    auto before = defined_;
    Action then = Body(at, "nodes", 0, true);
    auto after_then = std::exchange(defined_, before);
    Action otherwise = Chance(50) ? Body(at, "else", 1, true) : InOrder({}, 1);
    for (size_t b = 0; b < defined_.size(); b++)
      for (size_t e = 0; e < defined_[b].size(); e++)
        defined_[b][e] = defined_[b][e] && after_then[b][e];
    return [=](Memory &memory) { (condition.value(memory) ? then : otherwise)(memory); };
  }

  Action LoopBody(const Spot &at) {
    auto before = defined_;
    Action body = Body(at, "nodes", 1, true);
    defined_ = before;
    return body;
  }

  Action While(const Spot &at) {
    Condition condition = AnyCondition();
    int most = Between(0, 4);
    Open(at, {"while: " + condition.text, "max: " + to_string(most), "on_max: continue"});
    return [=, body = LoopBody(at)](Memory &memory) {
      for (int round = 0; round < most && condition.value(memory); round++) body(memory);
    };
  }

  // A loop that must end by itself, at the latest as it reaches its `max`.
  Action Countdown(const Spot &at) {
    Condition start = AnyCondition();
    string left = "left" + to_string(at.depth);
    yaml_ += at.indent + "- map: " + left + " = " + start.text + "\n";
    Open(at, {"while: " + left + " > 0", "max: 2"});
    Action body = LoopBody(at);
    yaml_ += at.indent + "  - map: " + left + " = " + left + " - 1\n";
    return [=](Memory &memory) {
      for (uint32_t round = start.value(memory); round > 0; round--) body(memory);
    };
  }

  Action Block(const string &indent, int depth, const string &after) {
    Spot at = {indent, depth, indent + "  name: n" + to_string(name_count_++) + "\n"};
    if (!after.empty()) at.keys += indent + "  after: " + after + "\n";
    int kind = Between(0, 7);
    return kind < 4 ? Repeat(at) : kind < 6 ? If(at) : kind < 7 ? While(at) : Countdown(at);
  }

  Action Work(const string &indent, const string &after) {
    string text;
    Action action;
    while (!action) {
      int kind = Between(0, 11);
      action = kind < 4    ? Map(text)
               : kind < 6  ? Copy(text)
               : kind < 9  ? Kernel(text)
               : kind < 10 ? Fan(text)
                           : Reduce(text);
    }
    text += ", name: n" + to_string(name_count_++) + (after.empty() ? "" : ", after: " + after);
    if (spreads_ && Chance(pin_percent_) && text.find("split") == string::npos)
      text += ", device: " + AnyDevice();
    // A large cost makes the engine spread what is not pinned.
    if (spreads_ && Chance(70)) text += ", cost: " + to_string(Between(1, 9)) + "ms";
    yaml_ += indent + "- {" + text + "}\n";
    return action;
  }

  Action Nodes(const string &indent, int depth, int count) {
    std::vector<Action> actions;
    std::vector<string> names;
    while (count-- > 0) {
      string after = !names.empty() && Chance(15) ? Pick(names) : "";
      names.push_back("n" + to_string(name_count_));
      actions.push_back(depth < kDeepest && Chance(18) ? Block(indent, depth, after)
                                                       : Work(indent, after));
    }
    return InOrder(actions, 1);
  }

  int device_count_, pin_percent_ = 0, name_count_ = 0;
  bool spreads_ = true;
  string &yaml_;
  std::vector<RandomGraph::Buffer> &buffers_;
  std::vector<std::vector<bool>> defined_;
};

}  // namespace

uint32_t Scaled(uint32_t count) {
  const char *factor = getenv("HEDDLE_SEEDS");
  return static_cast<uint32_t>(std::ceil(count * (factor ? std::stod(factor) : 1)));
}

RandomGraph::RandomGraph(uint32_t seed, int device_count) {
  Generator generate(seed, device_count, *this);
}

void RandomGraph::Replay() {
  for (Buffer &buffer : memory.buffers)
    if (buffer.role == HEDDLE_OUTPUT) buffer.values = buffer.initial;
  body(memory);
}

Config RandomGraph::On(const string &devices) {
  Config config;
  config.devices = devices;
  config.host_functions = {{"mix", HostKernel<false>}, {"stir", HostKernel<true>}};
  return config;
}

void RandomGraph::MakeKernelsExternal() {
  size_t first = yaml.find("    code: &code");
  yaml.erase(first, yaml.find("  stir:") - first);
  const string alias = "    code: *code\n";
  yaml.erase(yaml.find(alias), alias.size());
}

void ReplayAndCompare(RandomGraph &graph, Session &session, uint32_t seed,
                      const std::function<bool(const RandomGraph::Buffer &)> &compare) {
  std::mt19937 random(seed);
  for (int replays : kReplayCounts) {
    for (int r = 0; r < replays; r++) {
      session.Set("gain", graph.memory.scalar = random());
      if (graph.position_count)
        session.Set("pos", graph.memory.position = random() % graph.position_count);
      session.Launch();
      graph.Replay();
    }
    for (RandomGraph::Buffer &buffer : graph.memory.buffers) {
      if ((buffer.role == HEDDLE_OUTPUT || buffer.role == HEDDLE_STATE) && !compare(buffer)) return;
      if ((buffer.role != HEDDLE_INPUT && buffer.role != HEDDLE_STATE) || random() % 3) continue;
      std::generate(buffer.values.begin(), buffer.values.end(), std::ref(random));
      session.Write(buffer.name, buffer.values);
    }
  }
}

void ExpectSameResults(RandomGraph &graph, Session &session, uint32_t seed) {
  ReplayAndCompare(graph, session, seed, [&](const RandomGraph::Buffer &buffer) {
    Values found = session.Read<uint32_t>(buffer.name);
    EXPECT_EQ(found, buffer.values) << buffer.name << " in\n" << graph.yaml;
    return found == buffer.values;
  });
}

}  // namespace test
