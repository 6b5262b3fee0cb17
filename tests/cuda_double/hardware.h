// The machine that the CUDA double pretends to be.
#ifndef TESTS_CUDA_DOUBLE_HARDWARE_H
#define TESTS_CUDA_DOUBLE_HARDWARE_H

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace test {

struct Gpu {
  std::string name = "Double H100";
  int sm_count = 132;
  int arch = 90;
  int most_threads = 1024;  // In a block of any kernel, as its registers might demand.
  uint64_t memory_bytes = uint64_t{80} << 30;
  unsigned bus = 0;
  int numa = 0;
  uint64_t taken_bytes = 0;  // By other programs.
  bool has_display = false;
  bool is_mig = false;  // NVML knows only the whole GPU, which is seven times as large.
  unsigned pcie_generation = 4, pcie_lanes = 16;  // Of its slot. It has 16 lanes of PCIe 5 itself.
  unsigned c2c_links = 0;                         // To its host, of 44,712 MB/s each.
  bool shares_managed_memory = true;              // With the host, while kernels run.
  unsigned switch_links = 0;                      // NVLinks to an NVSwitch.
};

// The nearest thing that two GPUs have in common, with nvidia-smi's names and NVML's values.
enum class Pcie { kPix = 10, kPxb = 20, kPhb = 30, kNode = 40, kSys = 50 };

struct Pair {
  bool are_peers = false;
  bool loses_data = false;    // Once peer access is on, copies succeed and deliver nothing.
  bool loses_stores = false;  // Copies arrive, but what kernels store does not.
  unsigned nvlinks = 0;       // From one straight to the other.
  Pcie pcie = Pcie::kPhb;
};

// GPUs are numbered as CUDA does, which is not the order of their buses.
class Hardware {
 public:
  // Like GPUs on one socket, with no peer access.
  explicit Hardware(int gpu_count);

  static Hardware Switched(int gpu_count);
  // Eight GPUs with six NVLinks each: two fully joined fours, and each joined to its opposite.
  static Hardware CubeMesh();
  // Half the GPUs on each socket, in twos behind PCIe switches. Only those of one socket are peers.
  static Hardware TwoSockets(int gpu_count);
  // All are peers over PCIe, so the limit on peers applies.
  static Hardware OneRoot(int gpu_count);

  int count() const { return static_cast<int>(gpus.size()); }
  // nvidia-smi's number for the GPU.
  int BusRank(int gpu) const;
  // The same in both directions.
  Pair &pair(int a, int b) { return pairs_[Index(a, b)]; }
  const Pair &pair(int a, int b) const { return pairs_[Index(a, b)]; }

  template <typename Action>
  void ForEachPair(Action action) {
    for (int a = 0; a < count(); a++)
      for (int b = a + 1; b < count(); b++) action(a, b, pair(a, b));
  }

  std::vector<Gpu> gpus;
  int driver_version = 13000;
  bool has_flags = false;  // They pass their trial. The double does not order work by them.
  bool has_virtual_memory = true;
  bool has_nvml = true, has_sysfs = true;
  enum { kWorks, kNotSupported, kMissing } stream_writes = kWorks;  // cuStreamWriteValue64
  size_t peer_limit = 8;  // For a GPU that is not on a switch.

 private:
  size_t Index(size_t a, size_t b) const { return std::min(a, b) * gpus.size() + std::max(a, b); }

  std::vector<Pair> pairs_;
};

}  // namespace test

#endif
