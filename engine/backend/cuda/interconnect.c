#include "engine/backend/cuda/interconnect.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/base/text.h"

static hd_bus_address make_address(uint64_t domain, uint64_t bus, uint64_t device) {
  return domain << 16 | (bus & 0xff) << 8 | (device & 0xff);
}

hd_bus_address hd_bus_address_of(const char *bus_id) {
  uint64_t parts[3] = {0};
  for (size_t i = 0; i < HD_COUNT(parts) && *bus_id; i++) {
    char *end;
    parts[i] = strtoul(bus_id, &end, 16);
    bus_id = end + (*end != '\0');
  }
  return make_address(parts[0], parts[1], parts[2]);
}

// The number that starts one of the GPU's files in sysfs, or -1.
static double read_attribute(const hd_system *system, hd_bus_address address, const char *name) {
  char path[PATH_MAX], text[32];
  snprintf(path, sizeof path, "%s/%04x:%02x:%02x.0/%s", system->pci_folder,
           (unsigned)(address >> 16), (unsigned)(address >> 8 & 0xff), (unsigned)(address & 0xff),
           name);
  FILE *file = fopen(path, "re");
  if (!file) return -1;
  bool has_number = fgets(text, sizeof text, file) && hd_is_digit(*text);
  fclose(file);
  const char *end;
  return has_number ? hd_parse_double(text, &end) : -1;
}

// Each generation doubles the one before. An idle GPU drops to a lower one, so the generation is
// the highest that both ends have. The width is the one in use, since a slot may have fewer lanes
// wired than it has room for.
static double find_pcie_scale(const hd_system *system, const hd_interconnect *gpu) {
  unsigned generation = 0, lanes = 0;
  if (gpu->handle && !system->nvml->nvmlDeviceGetMaxPcieLinkGeneration(gpu->handle, &generation) &&
      !system->nvml->nvmlDeviceGetCurrPcieLinkWidth(gpu->handle, &lanes) && generation && lanes)
    return exp2((double)generation - 4) * lanes / 16;
  double gigatransfers = read_attribute(system, gpu->address, "max_link_speed"),
         of_slot = read_attribute(system, gpu->address, "../max_link_speed"),
         width = read_attribute(system, gpu->address, "current_link_width");
  if (of_slot > 0) gigatransfers = fmin(gigatransfers, of_slot);
  return gigatransfers > 0 && width > 0 && width <= 32 ? gigatransfers / 16 * width / 16 : 1;
}

// 0 where NVML does not have it.
static unsigned read_field(const hd_nvml_table *nvml, hd_nvml_device gpu, unsigned id,
                           unsigned scope) {
  hd_nvml_field field = {.id = id, .scope = scope};
  return nvml->nvmlDeviceGetFieldValues(gpu, 1, &field) || field.result ? 0 : field.value;
}

// 0 for a GPU whose host is at the end of PCIe.
static double find_c2c_bytes_per_second(const hd_nvml_table *nvml, hd_nvml_device gpu) {
  unsigned count = read_field(nvml, gpu, HD_NVML_FI_DEV_C2C_LINK_COUNT, 0);
  double sum = 0;
  for (unsigned link = 0; link < HD_MIN(count, HD_NVML_MOST_LINKS); link++)
    if (read_field(nvml, gpu, HD_NVML_FI_DEV_C2C_LINK_GET_STATUS, link))
      sum += 1e6 * read_field(nvml, gpu, HD_NVML_FI_DEV_C2C_LINK_GET_MAX_BW, link);
  return sum;
}

static void find_nvlinks(const hd_nvml_table *nvml, hd_interconnect *gpu) {
  for (unsigned link = 0; link < HD_NVML_MOST_LINKS; link++) {
    int is_active = 0, type = 0;
    hd_nvml_pci_info remote;
    if (nvml->nvmlDeviceGetNvLinkState(gpu->handle, link, &is_active) || !is_active) continue;
    if (!nvml->nvmlDeviceGetNvLinkRemoteDeviceType(gpu->handle, link, &type) &&
        type == HD_NVML_SWITCH)
      gpu->switch_link_count++;
    else if (!nvml->nvmlDeviceGetNvLinkRemotePciInfo_v2(gpu->handle, link, &remote))
      gpu->direct_links[gpu->direct_link_count++] =
          make_address(remote.domain, remote.bus, remote.device);
  }
}

hd_interconnect hd_interconnect_find(const hd_system *system, const char *bus_id, uint32_t arch) {
  hd_interconnect gpu = {.address = hd_bus_address_of(bus_id), .arch = arch};
  gpu.numa = (int)fmin(read_attribute(system, gpu.address, "numa_node"), SHRT_MAX);
  if (system->nvml && system->nvml->nvmlDeviceGetHandleByPciBusId_v2(bus_id, &gpu.handle))
    gpu.handle = NULL;
  if (gpu.handle) find_nvlinks(system->nvml, &gpu);
  gpu.pcie_scale = find_pcie_scale(system, &gpu);
  gpu.host_bytes_per_second = fmax(
      25e9 * gpu.pcie_scale, gpu.handle ? find_c2c_bytes_per_second(system->nvml, gpu.handle) : 0);
  return gpu;
}

static hd_link nvlinks(uint32_t count, hd_link_medium medium, uint32_t arch) {
  char kind[16];
  hd_link link = {0};
  snprintf(kind, sizeof kind, "NV%u", count);
  hd_link_of_kind(kind, &link);
  link.medium = medium;
  link.bytes_per_second = count * hd_nvlink_bytes_per_second(arch);
  return link;
}

static const char *pcie_kind(const hd_system *system, const hd_interconnect *a,
                             const hd_interconnect *b) {
  int level = 0;
  if (!a->handle || !b->handle ||
      system->nvml->nvmlDeviceGetTopologyCommonAncestor(a->handle, b->handle, &level))
    return a->numa >= 0 && b->numa >= 0 && a->numa != b->numa ? "SYS" : "";
  return level <= HD_NVML_ONE_SWITCH      ? "PIX"
         : level <= HD_NVML_MANY_SWITCHES ? "PXB"
         : level <= HD_NVML_HOST_BRIDGE   ? "PHB"
         : level <= HD_NVML_NUMA_NODE     ? "NODE"
                                          : "SYS";
}

hd_link hd_interconnect_link(const hd_system *system, const hd_interconnect *a,
                             const hd_interconnect *b) {
  uint32_t direct = 0, switched = HD_MIN(a->switch_link_count, b->switch_link_count);
  for (uint32_t i = 0; i < a->direct_link_count; i++) direct += a->direct_links[i] == b->address;
  if (direct) return nvlinks(direct, HD_LINK_OWN, a->arch);
  if (switched) return nvlinks(switched, HD_LINK_SWITCH, a->arch);
  hd_link link = hd_unknown_pcie_link();
  hd_link_of_kind(pcie_kind(system, a, b), &link);
  link.bytes_per_second *= fmin(a->pcie_scale, b->pcie_scale);
  return link;
}
