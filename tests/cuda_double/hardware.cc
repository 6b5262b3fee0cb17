#include "tests/cuda_double/hardware.h"

#include <stdexcept>

namespace test {
namespace {

void DivideAmongSockets(Hardware &hardware) {
  for (int g = 0; g < hardware.count(); g++) hardware.gpus[g].numa = 2 * g / hardware.count();
  hardware.ForEachPair([&](int a, int b, Pair &pair) {
    if (hardware.gpus[a].numa != hardware.gpus[b].numa)
      pair.pcie = Pcie::kSys;
    else
      pair.pcie = a / 2 == b / 2 ? Pcie::kPix : Pcie::kNode;
  });
}

}  // namespace

Hardware::Hardware(int gpu_count) : gpus(gpu_count), pairs_(gpus.size() * gpus.size()) {
  if (gpu_count > 16) throw std::invalid_argument("the double has at most 16 GPUs");
  // Each id has a letter in it, since CUDA writes those in upper case and sysfs in lower.
  for (int g = 0; g < gpu_count; g++) gpus[g].bus = (g * 7 + 11) % 16 * 16 + 0xa;
}

int Hardware::BusRank(int gpu) const {
  auto is_earlier = [&](const Gpu &other) { return other.bus < gpus[gpu].bus; };
  return static_cast<int>(std::count_if(gpus.begin(), gpus.end(), is_earlier));
}

Hardware Hardware::Switched(int gpu_count) {
  Hardware hardware(gpu_count);
  DivideAmongSockets(hardware);
  for (Gpu &gpu : hardware.gpus) {
    gpu.switch_links = 18;
    gpu.pcie_generation = 5;
  }
  hardware.ForEachPair([](int, int, Pair &pair) { pair.are_peers = true; });
  return hardware;
}

Hardware Hardware::CubeMesh() {
  Hardware hardware(8);
  DivideAmongSockets(hardware);
  for (Gpu &gpu : hardware.gpus) gpu.pcie_generation = 3;
  hardware.ForEachPair([](int a, int b, Pair &pair) {
    static const unsigned kLinksByDifference[8] = {0, 1, 1, 2, 2, 0, 0, 0};
    pair.nvlinks = kLinksByDifference[a ^ b];
    pair.are_peers = pair.nvlinks > 0;
  });
  return hardware;
}

Hardware Hardware::TwoSockets(int gpu_count) {
  Hardware hardware(gpu_count);
  DivideAmongSockets(hardware);
  hardware.ForEachPair([](int, int, Pair &pair) { pair.are_peers = pair.pcie != Pcie::kSys; });
  return hardware;
}

Hardware Hardware::OneRoot(int gpu_count) {
  Hardware hardware(gpu_count);
  hardware.ForEachPair([](int, int, Pair &pair) {
    pair.are_peers = true;
    pair.pcie = Pcie::kPxb;
  });
  return hardware;
}

}  // namespace test
