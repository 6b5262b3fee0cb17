// Halo exchange on a GPU cut in four: Heddle against streams and events. All give the same bits.
#include <cstdlib>

#include "tools/bench/elements.h"
#include "tools/bench/halo_by_hand.h"
#include "tools/bench/harness.h"

namespace {

// With `apart`, each device has a band of its own, and nothing passes between them.
constexpr char kGraph[] = R"(
state:
  u: f32[n, n]
  v: f32[n, n]
  bands: {type: 'f32[apart * devices, 2, n / devices + 2, n]', init: rand(1)}
kernels:
  relax: {file: kernels.cu, args: [in f32 src, out f32 dst, i32 rows, i32 cols]}
x-bands: &bands
  for: p in range(devices)
  device: p
  let:
    lo: max(p * n / devices, 1)
    hi: min((p + 1) * n / devices, n - 1)
x-relax: &relax
  kernel: relax
  grid: ['cdiv(n, block_cols)', 'cdiv(hi - lo, block_rows)']
  block: [block_cols, block_rows]
nodes:
  - repeat: steps / 2
    nodes:
      - if: apart
        nodes:
          - <<: *bands
            nodes:
              - {<<: *relax, args: ['bands[p, 0]', 'bands[p, 1, 1:-1]', hi - lo, n]}
              - {<<: *relax, args: ['bands[p, 1]', 'bands[p, 0, 1:-1]', hi - lo, n]}
        else:
          - <<: *bands
            nodes: [{<<: *relax, args: ['u[lo-1:hi+1]', 'v[lo:hi]', hi - lo, n]}]
          - <<: *bands
            nodes: [{<<: *relax, args: ['v[lo-1:hi+1]', 'u[lo:hi]', hi - lo, n]}]
)";

// Of the call that launches a replay, which does not wait for it.
double HostMicroseconds(Session &session) {
  std::vector<double> times(15);
  for (double &time : times) {
    session.Run();
    double start = NowMicroseconds();
    session.Launch(static_cast<cudaStream_t>(HEDDLE_NO_STREAM));
    time = NowMicroseconds() - start;
  }
  session.Run();
  return Median(times);
}

void RequireAgreement(const std::string &name, Session &session, const std::vector<float> &start,
                      const std::vector<float> &wanted) {
  size_t bytes = start.size() * sizeof(float);
  session.Write("u", start.data(), bytes);
  session.Write("v", start.data(), bytes);
  session.Run();
  session.Run();
  if (ReadBuffer<float>(session, "u", start.size()) != wanted)
    throw std::runtime_error(name + " differs from the hand-written steps");
}

Values Measure(int n, int steps, const GraphFile &file, const Settings &settings) {
  std::vector<float> start = Noise<float>(static_cast<size_t>(n) * n);
  HaloByHand by_hand(n, steps, start);
  // One replay of each, so that agreeing with two of Heddle's checks both.
  by_hand.RunPlainly();
  by_hand.RunOverlapped();
  std::vector<float> wanted = by_hand.ReadPlate();
  if (wanted == start) throw std::runtime_error("the hand-written steps changed nothing");

  heddle_options options = DefaultOptions();
  options.capture = HEDDLE_CAPTURE_WHOLE;
  Session heddle(file), whole(file, options);
  heddle_setting setting = {"apart", "1"};
  options = DefaultOptions();
  options.settings = &setting;
  options.setting_count = 1;
  Session apart(file, options);
  RequireAgreement("Heddle", heddle, start, wanted);
  RequireAgreement("Heddle with one graph", whole, start, wanted);

  std::vector<Replay> contenders = {[&] { heddle.Run(); }, [&] { whole.Run(); },
                                    [&] { apart.Run(); }};
  if (!settings.heddle_only) {
    contenders.emplace_back([&] { by_hand.RunPlainly(); });
    contenders.emplace_back([&] { by_hand.RunOverlapped(); });
  }
  std::vector<double> us = MedianMicroseconds(contenders, settings.turns);
  us.resize(5, kNotMeasured);
  return {us[3] / steps,           us[4] / steps, us[2] / steps,
          us[1] / steps,           us[0] / steps, std::min(us[3], us[4]) / us[0],
          HostMicroseconds(heddle)};
}

Case MakeCase(int n, int steps) {
  std::string params = "{apart: 0, n: " + std::to_string(n) + ", steps: " + std::to_string(steps) +
                       ", block_cols: " + std::to_string(HaloByHand::kBlockCols) +
                       ", block_rows: " + std::to_string(HaloByHand::kBlockRows) + "}";
  return {"halo/" + std::to_string(n) + "/" + std::to_string(steps) + "steps",
          "heddle: 1\nparams: " + params + kGraph,
          [=](const GraphFile &file, const Settings &settings) {
            return Measure(n, steps, file, settings);
          },
          "split:" + std::to_string(HaloByHand::kParts)};
}

}  // namespace

int main(int argc, char **argv) {
  // The contenders together have more streams than the 8 hardware queues of the default. Two that
  // shared one would wait for each other, as they would not in a program of their own.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  Table table = {
      "Halo exchange of an n by n plate on split:4: median microseconds a step",
      {{"plain_us", "By hand, plain", 1},
       {"overlapped_us", "By hand, overlapped", 1},
       {"apart_us", "No exchange", 2},
       {"whole_us", "Heddle, whole", 1},
       {"heddle_us", "Heddle", 2},
       {"speed_up", "Speed-up", 2},
       {"host_us", "Host, a replay", 1}},
      {MakeCase(256, 100), MakeCase(256, 2000), MakeCase(1024, 100), MakeCase(8192, 20)}};
  return BenchmarkMain(argc, argv, {table});
}
