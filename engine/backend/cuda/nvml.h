// The calls of NVML that discovery makes. The toolkit need not have nvml.h, so they are declared
// here, with NVML's own names, values and layouts.
#ifndef HD_BACKEND_CUDA_NVML_H
#define HD_BACKEND_CUDA_NVML_H

typedef struct hd_nvml_device_handle *hd_nvml_device;

enum {
  HD_NVML_MOST_LINKS = 36,  // NVML_NVLINK_MAX_LINKS. An NVML that has fewer refuses the rest.
  HD_NVML_SWITCH = 2,       // NVML_NVLINK_DEVICE_TYPE_SWITCH
};

// nvmlGpuTopologyLevel_t: the most that lies between two GPUs. Above these, it is the system.
enum {
  HD_NVML_ONE_SWITCH = 10,
  HD_NVML_MANY_SWITCHES = 20,
  HD_NVML_HOST_BRIDGE = 30,
  HD_NVML_NUMA_NODE = 40
};

// nvmlPciInfo_t
typedef struct {
  char legacy_bus_id[16];
  unsigned domain, bus, device, pci_device_id, pci_subsystem_id;
  char bus_id[32];
} hd_nvml_pci_info;

// nvmlMemory_t
typedef struct {
  unsigned long long total, free, used;
} hd_nvml_memory;

// nvmlFieldValue_t, for a field whose value is an unsigned int.
typedef struct {
  unsigned id, scope;
  long long timestamp, latency_us;
  int type, result;
  unsigned value, unused;
} hd_nvml_field;

// Of the links to a Grace CPU. The scope of the last two is a link, and its speed is in MB/s.
enum {
  HD_NVML_FI_DEV_C2C_LINK_COUNT = 170,
  HD_NVML_FI_DEV_C2C_LINK_GET_STATUS = 171,
  HD_NVML_FI_DEV_C2C_LINK_GET_MAX_BW = 172
};

// clang-format off
#define HD_NVML_CALLS(X)                                                                          \
  X(nvmlDeviceGetHandleByPciBusId_v2) X(nvmlDeviceGetNvLinkState)                                 \
  X(nvmlDeviceGetNvLinkRemotePciInfo_v2) X(nvmlDeviceGetNvLinkRemoteDeviceType)                   \
  X(nvmlDeviceGetTopologyCommonAncestor) X(nvmlDeviceGetMaxPcieLinkGeneration)                    \
  X(nvmlDeviceGetCurrPcieLinkWidth) X(nvmlDeviceGetMemoryInfo) X(nvmlDeviceGetFieldValues)
// clang-format on

// Each returns 0 for success.
typedef struct {
  int (*nvmlDeviceGetHandleByPciBusId_v2)(const char *bus_id, hd_nvml_device *device);
  int (*nvmlDeviceGetNvLinkState)(hd_nvml_device device, unsigned link, int *is_active);
  int (*nvmlDeviceGetNvLinkRemotePciInfo_v2)(hd_nvml_device device, unsigned link,
                                             hd_nvml_pci_info *remote);
  int (*nvmlDeviceGetNvLinkRemoteDeviceType)(hd_nvml_device device, unsigned link, int *type);
  int (*nvmlDeviceGetTopologyCommonAncestor)(hd_nvml_device a, hd_nvml_device b, int *level);
  int (*nvmlDeviceGetMaxPcieLinkGeneration)(hd_nvml_device device, unsigned *generation);
  int (*nvmlDeviceGetCurrPcieLinkWidth)(hd_nvml_device device, unsigned *lanes);
  int (*nvmlDeviceGetMemoryInfo)(hd_nvml_device device, hd_nvml_memory *memory);
  int (*nvmlDeviceGetFieldValues)(hd_nvml_device device, int count, hd_nvml_field *fields);
} hd_nvml_table;

// What discovery learns from besides CUDA.
typedef struct {
  const hd_nvml_table *nvml;  // NULL where there is none.
  const char *pci_folder;     // /sys/bus/pci/devices
} hd_system;

// Loads and starts NVML, the first time.
const hd_system *hd_system_open(void);

// For tests, as hd_cuda_substitute.
void hd_system_substitute(const hd_system *replacement);

#endif
