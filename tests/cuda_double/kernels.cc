// Libraries and launches. A kernel's parameters are read from its code, so that its arguments can
// be latched and the memory that they point to checked.
#include <elf.h>

#include <cstring>

#include "tests/cuda_double/state.h"

extern "C" {
#include "engine/base/clock.h"
#include "engine/toolchain/inspect.h"
#include "kernels/exchange.h"
}

namespace test::fake {
namespace {

constexpr unsigned kMostThreads = 1024, kPlainSharedBytes = 48 << 10, kThreadsPerSm = 2048;
constexpr unsigned kPortableCluster = 8, kLargestCluster = 16;

struct Image {
  const char *code;
  Library library;
};

bool ReadCubin(Image &image, hd_arena *arena, hd_module_info *info) {
  Elf64_Ehdr header;
  memcpy(&header, image.code, sizeof header);
  size_t bytes = std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                          header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
  image.library.arch = header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
  return hd_inspect_cubin({image.code, bytes}, arena, info);
}

hd_status ReadImage(void *context, hd_arena *arena, hd_error *) {
  Image &image = *static_cast<Image *>(context);
  hd_module_info info = {};
  bool is_cubin = !strncmp(image.code, ELFMAG, SELFMAG);
  const hd_ptx *ptx = is_cubin ? nullptr : hd_ptx_parse(image.code, arena);
  if (is_cubin ? !ReadCubin(image, arena, &info) : !ptx) return HEDDLE_INVALID;
  if (ptx) hd_ptx_inspect(ptx, arena, &info);
  for (uint32_t e = 0; e < info.entries.count; e++) {
    const hd_kernel_info &entry = info.entries.items[e];
    std::vector<uint32_t> &bytes = image.library.parameter_bytes[entry.symbol];
    for (uint32_t p = 0; p < entry.params.count; p++) bytes.push_back(entry.params.items[p].bytes);
  }
  for (uint32_t v = 0; v < info.variables.count; v++)
    image.library.variable_bytes[info.variables.items[v].symbol] = info.variables.items[v].bytes;
  return HEDDLE_OK;
}

Kernel &FindKernel(const void *handle) {
  Kernel &kernel = Find<Kernel>(handle);
  Require(kernel.library->is_live, cudaErrorInvalidResourceHandle, "the library was unloaded");
  return kernel;
}

void Load(Kernel &kernel, const Context &context) {
  unsigned built = kernel.library->arch, own = FindGpu(context.gpu).arch;
  if (built && (built / 10 != own / 10 || built > own))
    throw Refusal{cudaErrorNoKernelImageForDevice};
  kernel.loaded_in.insert(&context);
}

unsigned SharedLimit(const Kernel &kernel, const Context &context) {
  auto set = kernel.shared_limits.find(&context);
  return set == kernel.shared_limits.end() ? kPlainSharedBytes : set->second;
}

uint64_t Volume(const dim3 &size) { return uint64_t{size.x} * size.y * size.z; }

uint64_t ResidentBlocks(const dim3 &block, const Context &context) {
  return kThreadsPerSm / Volume(block) * FindGpu(context.gpu).sm_count;
}

// The blocks in a cluster; 0 where the launch has none.
uint64_t CheckCluster(const cudaLaunchConfig_t &config, const Kernel &kernel,
                      const Context &context) {
  for (unsigned i = 0; i < config.numAttrs; i++) {
    if (config.attrs[i].id != cudaLaunchAttributeClusterDimension) continue;
    auto [x, y, z] = config.attrs[i].val.clusterDim;
    uint64_t blocks = Volume({x, y, z});
    unsigned most =
        kernel.allows_large_clusters.count(&context) ? kLargestCluster : kPortableCluster;
    Require(FindGpu(context.gpu).arch >= 90 && blocks && blocks <= most &&
                !(config.gridDim.x % x || config.gridDim.y % y || config.gridDim.z % z),
            cudaErrorInvalidClusterSize, "this GPU cannot run such clusters");
    return blocks;
  }
  return 0;
}

void CheckShape(const cudaKernelNodeParams &launch, unsigned shared_limit) {
  const dim3 &grid = launch.gridDim, &block = launch.blockDim;
  uint64_t threads = Volume(block);
  Require(threads && threads <= kMostThreads && block.z <= 64 && grid.x && grid.y && grid.z &&
              grid.x <= INT32_MAX && grid.y <= UINT16_MAX && grid.z <= UINT16_MAX &&
              launch.sharedMemBytes <= shared_limit,
          cudaErrorInvalidValue, "no GPU can run a launch of this shape");
}

bool LosesStores(int a, int b) {
  return a != b &&
         (state().hardware.pair(a, b).loses_data || state().hardware.pair(a, b).loses_stores);
}

// A stand-in for the kernel of a link's trial, which moves a word with each thread.
void MoveWords(Op &op, uint64_t threads) {
  if (op.symbol != "heddle_move") return;
  op.kind = Op::kMarker;  // Tests look for the kernels of plans.
  uint64_t to = op.arguments[0], from = op.arguments[1];
  if (LosesStores(op.gpu, AllocationAt(to)->gpu)) return;
  op.effect = [=] {
    memcpy(AllocationAt(to)->At<char>(to), AllocationAt(from)->At<char>(from), 4 * threads);
  };
}

// A stand-in for the kernel that waits for flags, where none ever comes.
void GiveUp(Op &op, const void *argument) {
  if (op.symbol.rfind("heddle_exchange_", 0) != 0) return;
  op.kind = Op::kMarker;
  const auto &exchange = *static_cast<const hd_exchange *>(argument);
  if (exchange.wait_count && !state().hardware.has_flags)
    op.effect = [report = exchange.report] { *report = HD_REPORT_LATE; };
}

// The real launch succeeds, and the kernel then faults.
void CheckPointer(uint64_t value, Work &work) {
  const Allocation *memory = AllocationAt(value);
  if (!memory) return;
  work.needs.push_back(memory);
  int gpu = work.op.gpu;
  if (!memory->is_live) Complain("an argument points into freed memory");
  if (memory->gpu == kHost || memory->gpu == gpu) return;
  if (!state().peers.count({gpu, memory->gpu}))
    Complain("an argument points into another GPU's memory, without peer access");
  else if (LosesStores(gpu, memory->gpu) && work.op.symbol != "heddle_move")
    Complain("an argument points across a link that loses data");
}

// A stand-in for the kernels of a trace. Each GPU's clock is 1,000 s ahead of the one before.
void ReadClock(Op &op) {
  auto now = [ahead = op.gpu * uint64_t{1'000'000'000'000}] { return hd_now_ns() + ahead; };
  auto at = [](uint64_t address) { return AllocationAt(address)->At<uint64_t>(address); };
  const std::vector<uint64_t> &args = op.arguments;
  if (op.symbol == "heddle_clock") op.effect = [=] { *at(args[0]) = now(); };
  if (op.symbol != "heddle_stamp") return;
  op.touches = {{args[0], args[0] + 8, false}, {args[1], args[1] + 8, true}};
  op.effect = [=] {
    uint64_t replay = *at(args[0]), *cell = at(args[1] + replay % args[3] * args[2]);
    uint64_t count = *cell >> 32 == replay ? *cell & UINT32_MAX : 0;
    *cell = replay << 32 | (count + 1);
    if (count < args[4]) cell[1 + count] = now();
  };
}

}  // namespace

Work KernelWork(const cudaKernelNodeParams &launch, const Context &context) {
  Kernel &kernel = FindKernel(launch.func);
  if (!kernel.loaded_in.count(&context)) Complain("the kernel is not loaded in this context");
  Load(kernel, context);
  CheckShape(launch, SharedLimit(kernel, context));
  Work work;
  work.op.kind = Op::kKernel;
  work.op.gpu = context.gpu;
  work.op.symbol = kernel.symbol;
  work.needs = {kernel.library};
  void **argument = launch.kernelParams;
  for (uint32_t bytes : kernel.library->parameter_bytes[kernel.symbol]) {
    uint64_t value = 0;
    memcpy(&value, *argument++, std::min<size_t>(bytes, sizeof value));
    work.op.arguments.push_back(value);
    if (bytes == sizeof value) CheckPointer(value, work);
  }
  ReadClock(work.op);
  if (!work.op.arguments.empty()) GiveUp(work.op, *launch.kernelParams);
  MoveWords(work.op, Volume(launch.gridDim) * Volume(launch.blockDim));
  return work;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t *out, const void *code, cudaJitOption *, void **,
                                unsigned, cudaLibraryOption *, void **, unsigned) {
  ComplainDuringCapture();
  Image image{static_cast<const char *>(code), {}};
  hd_status status = hd_arena_run(ReadImage, &image, nullptr, nullptr);
  if (status == HEDDLE_NO_MEMORY) throw Refusal{cudaErrorMemoryAllocation};
  Require(status == HEDDLE_OK, cudaErrorInvalidKernelImage, "this is neither a cubin nor PTX");
  Library &library = MakeOwned<Library>();
  library.arch = image.library.arch;
  library.parameter_bytes = std::move(image.library.parameter_bytes);
  library.variable_bytes = std::move(image.library.variable_bytes);
  Give(library, out);
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t handle) {
  ComplainDuringCapture();
  Library &library = Find<Library>(handle);
  library.is_live = false;
  for (auto &[key, memory] : library.variables) memory->is_live = false;
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *out, cudaLibrary_t handle, const char *symbol) {
  Library &library = Find<Library>(handle);
  Require(library.parameter_bytes.count(symbol), cudaErrorSymbolNotFound, "no such kernel");
  Kernel &kernel = Make<Kernel>();
  kernel.library = &library;
  kernel.symbol = symbol;
  Give(kernel, out);
  return cudaSuccess;
}

CUresult cuKernelGetParamInfo(CUkernel handle, size_t index, size_t *offset, size_t *bytes) {
  Kernel &kernel = FindKernel(handle);
  const std::vector<uint32_t> &sizes = kernel.library->parameter_bytes[kernel.symbol];
  if (index >= sizes.size()) throw Refusal{cudaErrorInvalidValue};
  *offset = 0;
  for (size_t i = 0; i <= index; i++)
    *offset = (*offset + (i ? sizes[i - 1] : 0) + sizes[i] - 1) / sizes[i] * sizes[i];
  *bytes = sizes[index];
  return CUDA_SUCCESS;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *handle) {
  ComplainDuringCapture();
  Load(FindKernel(handle), CurrentContext());
  *attributes = {};
  attributes->maxThreadsPerBlock = FindGpu(CurrentContext().gpu).most_threads;
  attributes->maxDynamicSharedSizeBytes =
      static_cast<int>(SharedLimit(FindKernel(handle), CurrentContext()));
  return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel,
                                void **arguments) {
  Stream &stream = FindStream(config->stream);
  const Context &context = *stream.context;
  ComplainUnlessCurrent(stream);
  CheckCluster(*config, FindKernel(kernel), context);
  bool is_early = false;
  for (unsigned i = 0; i < config->numAttrs; i++) {
    is_early |= config->attrs[i].id == cudaLaunchAttributeProgrammaticStreamSerialization;
    if (config->attrs[i].id == cudaLaunchAttributeCooperative && config->attrs[i].val.cooperative)
      Require(Volume(config->gridDim) <= ResidentBlocks(config->blockDim, context),
              cudaErrorCooperativeLaunchTooLarge, "the blocks do not all fit at once");
  }
  Work work = KernelWork({const_cast<void *>(kernel), config->gridDim, config->blockDim,
                          static_cast<unsigned>(config->dynamicSmemBytes), arguments, nullptr},
                         context);
  work.is_early = is_early;
  Submit(stream, std::move(work));
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *handle, cudaFuncAttribute attribute, int value) {
  ComplainDuringCapture();
  Kernel &kernel = FindKernel(handle);
  const Context &context = CurrentContext();
  if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed && value) {
    kernel.allows_large_clusters.insert(&context);
    return cudaSuccess;
  }
  int most = 0;
  fake::cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, context.gpu);
  Require(attribute == cudaFuncAttributeMaxDynamicSharedMemorySize && value <= most,
          cudaErrorInvalidValue, "the attribute cannot have this value");
  kernel.shared_limits[&context] = value;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *count, const void *handle,
                                                          int threads, size_t shared_bytes) {
  bool fits = shared_bytes <= SharedLimit(FindKernel(handle), CurrentContext());
  *count = fits ? static_cast<int>(kThreadsPerSm) / threads : 0;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveClusters(int *count, const void *handle,
                                           const cudaLaunchConfig_t *config) {
  const Context &context = *FindStream(config->stream).context;
  uint64_t blocks = CheckCluster(*config, FindKernel(handle), context);
  if (!blocks) throw Refusal{cudaErrorInvalidClusterSize};
  *count = static_cast<int>(ResidentBlocks(config->blockDim, context) / blocks);
  return cudaSuccess;
}

// A library has its own copy of a variable on each GPU, which goes when it is unloaded.
cudaError_t cudaLibraryGetGlobal(void **address, size_t *bytes, cudaLibrary_t handle,
                                 const char *symbol) {
  ComplainDuringCapture();
  Library &library = Find<Library>(handle);
  if (!library.variable_bytes.count(symbol)) throw Refusal{cudaErrorSymbolNotFound};
  *bytes = library.variable_bytes[symbol];
  Allocation *&memory = library.variables[{CurrentContext().gpu, symbol}];
  if (!memory) {
    fake::cudaMalloc(address, *bytes);
    memory = state().allocations.at(reinterpret_cast<uintptr_t>(*address));
    memory->maker = nullptr;
  }
  *address = memory->base;
  return cudaSuccess;
}

}  // namespace test::fake
