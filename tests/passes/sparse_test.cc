// A buffer that kernels address as a whole has memory only under the pages that a device uses.
#include "tests/support/exercise.h"

namespace test {
namespace {

using testing::HasSubstr;

std::string Lattice(int n) {
  return "heddle: 1\nparams: {n: " + std::to_string(n) + R"(}
inputs: {x: &field "f32[3, n + 2, n, n]"}
outputs: {y: *field}
state: {u: *field}
kernels: {lattice: {file: splits.cu}}
x-size: &size {kernel: lattice, grid: [n / 16, n / 8, n], block: [16, 8], split: {parts: devices, axis: 2}}
nodes: [{args: [u, x, n], <<: *size}, {args: [y, u, n], <<: *size}]
)";
}

Config Beside(Config config) {
  config.path = "tests/passes/sparse.yaml";
  return config;
}

TEST(Sparse, PagesAreMappedForTheirPeersAndGivenBack) {
  for (heddle_capture capture : kCaptures) {
    ExpectCleanRun(Hardware::Switched(3), Lattice(176), Beside(OnGpus(capture)));
    ExpectCleanRun(Hardware(3), Lattice(176), Beside(OnGpus(capture)));
  }
}

TEST(Sparse, AGpuWithoutTheCallsTakesAllOfIt) {
  Hardware hardware = Hardware::Switched(3);
  hardware.has_virtual_memory = false;
  ExpectCleanRun(hardware, Lattice(176), Beside(OnGpus()));
}

TEST(Sparse, DevicesHoldTogetherWhatNoneCouldAlone) {
  Hardware hardware = Hardware::Switched(8);
  for (Gpu &gpu : hardware.gpus) gpu.memory_bytes = uint64_t{4} << 30;
  CudaDouble cuda(hardware);
  Session(Lattice(768), Beside(OnGpus())).exec();  // Each of the three buffers has 5 GiB.
  ExpectClean(cuda);
}

TEST(Sparse, AnyMappingThatIsAPageShortIsRejected) {
  Session session(Lattice(256), Beside({.devices = "cpu:4"}));
  const hd_plan &plan = session.plan();
  size_t tried = 0;
  for (uint32_t r = 0; r < plan.ranges.count; r++)
    for (uint32_t m = 0; m < plan.ranges.items[r].mappings.count; m++, tried++) {
      uint64_t &first = plan.ranges.items[r].mappings.items[m].first;
      first += HD_PAGE_BYTES;
      EXPECT_THAT(Objection(plan), HasSubstr("address")) << r << " " << m;
      first -= HD_PAGE_BYTES;
    }
  EXPECT_GE(tried, 30U);
  EXPECT_EQ(Objection(plan), "");
}

}  // namespace
}  // namespace test
