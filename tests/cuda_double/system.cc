#include "tests/cuda_double/system.h"

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/cuda_double/state.h"

namespace test::fake {
namespace {

enum Result { kSuccess = 0, kInvalidArgument = 2, kNotSupported = 3, kNotFound = 6 };
enum RemoteType { kGpu = 0, kSwitch = 2 };

constexpr unsigned kMostLinks = 18, kSwitchBus = 0x05;

const Hardware *machine;

const Gpu &GpuOf(hd_nvml_device device) { return *reinterpret_cast<const Gpu *>(device); }
int Ordinal(hd_nvml_device device) { return static_cast<int>(&GpuOf(device) - &machine->gpus[0]); }

// The bus at the far end of each active NVLink.
std::vector<unsigned> RemoteBuses(hd_nvml_device device) {
  std::vector<unsigned> buses(GpuOf(device).switch_links, kSwitchBus);
  for (int other = 0; other < machine->count(); other++)
    buses.insert(buses.end(), machine->pair(Ordinal(device), other).nvlinks,
                 machine->gpus[other].bus);
  return buses;
}

int GetHandle(const char *id, hd_nvml_device *device) {
  unsigned domain, bus;
  if (sscanf(id, "%x:%x:", &domain, &bus) != 2) return kInvalidArgument;
  for (const Gpu &gpu : machine->gpus) {
    if (domain || gpu.bus != bus) continue;
    *device = reinterpret_cast<hd_nvml_device>(const_cast<Gpu *>(&gpu));
    return kSuccess;
  }
  return kNotFound;
}

int GetLinkState(hd_nvml_device device, unsigned link, int *is_active) {
  if (link >= kMostLinks) return kInvalidArgument;
  size_t active = RemoteBuses(device).size();
  if (!active) return kNotSupported;
  *is_active = link < active;
  return kSuccess;
}

int GetRemotePci(hd_nvml_device device, unsigned link, hd_nvml_pci_info *remote) {
  std::vector<unsigned> buses = RemoteBuses(device);
  if (link >= buses.size()) return link < kMostLinks ? kNotSupported : kInvalidArgument;
  *remote = {};
  remote->bus = buses[link];
  snprintf(remote->legacy_bus_id, sizeof remote->legacy_bus_id, "0000:%02X:00.0", buses[link]);
  snprintf(remote->bus_id, sizeof remote->bus_id, "00000000:%02X:00.0", buses[link]);
  return kSuccess;
}

int GetRemoteType(hd_nvml_device device, unsigned link, int *type) {
  hd_nvml_pci_info remote;
  int result = GetRemotePci(device, link, &remote);
  if (result == kSuccess) *type = remote.bus == kSwitchBus ? kSwitch : kGpu;
  return result;
}

int GetCommonAncestor(hd_nvml_device a, hd_nvml_device b, int *level) {
  if (a == b) return kInvalidArgument;
  *level = static_cast<int>(machine->pair(Ordinal(a), Ordinal(b)).pcie);
  return kSuccess;
}

int GetGeneration(hd_nvml_device device, unsigned *generation) {
  *generation = GpuOf(device).pcie_generation;
  return kSuccess;
}

int GetWidth(hd_nvml_device device, unsigned *lanes) {
  *lanes = GpuOf(device).pcie_lanes;
  return kSuccess;
}

int GetMemory(hd_nvml_device device, hd_nvml_memory *memory) {
  const Gpu &gpu = GpuOf(device);
  std::lock_guard<std::recursive_mutex> lock(state().mutex);
  memory->total = gpu.memory_bytes * (gpu.is_mig ? 7 : 1);
  memory->used = gpu.taken_bytes + state().used_bytes[Ordinal(device)];
  memory->free = memory->total - memory->used;
  return kSuccess;
}

int GetFields(hd_nvml_device device, int count, hd_nvml_field *fields) {
  unsigned links = GpuOf(device).c2c_links;
  for (hd_nvml_field *field = fields; field < fields + count; field++) {
    field->result = field->scope < links ? kSuccess : kNotSupported;
    field->value = field->id == HD_NVML_FI_DEV_C2C_LINK_COUNT        ? links
                   : field->id == HD_NVML_FI_DEV_C2C_LINK_GET_STATUS ? 1
                                                                     : 44712;
  }
  return kSuccess;
}

const hd_nvml_table kNvml = {GetHandle,     GetLinkState,      GetRemotePci,
                             GetRemoteType, GetCommonAncestor, GetGeneration,
                             GetWidth,      GetMemory,         GetFields};

void WriteSysfs(const Gpu &gpu, const std::filesystem::path &devices) {
  static const char *const kRates[] = {"2.5", "5.0", "8.0", "16.0", "32.0", "64.0"};
  char id[32];
  snprintf(id, sizeof id, "0000:%02x:00.0", gpu.bus);
  // A device's folder is inside that of its slot, and is linked to from the list of all.
  std::filesystem::path slot = devices / ("slot of " + std::string(id)), folder = slot / id;
  std::filesystem::create_directories(folder);
  std::filesystem::create_directory_symlink(folder, devices / id);
  std::ofstream(folder / "numa_node") << gpu.numa << "\n";
  std::ofstream(slot / "max_link_speed") << kRates[gpu.pcie_generation - 1] << " GT/s PCIe\n";
  std::ofstream(folder / "max_link_speed") << "32.0 GT/s PCIe\n";
  std::ofstream(folder / "max_link_width") << "16\n";
  std::ofstream(folder / "current_link_width") << gpu.pcie_lanes << "\n";
}

}  // namespace

System::System(const Hardware &hardware) : folder_(testing::TempDir() + "/heddle-pci-XXXXXX") {
  if (hardware.has_sysfs) {
    if (!mkdtemp(folder_.data())) throw std::runtime_error("cannot make " + folder_);
    for (const Gpu &gpu : hardware.gpus) WriteSysfs(gpu, folder_);
  }
  machine = &hardware;
  system_ = {hardware.has_nvml ? &kNvml : nullptr, folder_.c_str()};
  hd_system_substitute(&system_);
}

System::~System() {
  hd_system_substitute(nullptr);
  std::error_code ignored;
  if (machine->has_sysfs) std::filesystem::remove_all(folder_, ignored);
  machine = nullptr;
}

}  // namespace test::fake
