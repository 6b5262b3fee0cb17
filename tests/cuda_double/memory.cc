// Allocations. They are address space that takes memory only where it is written, so a GPU can have
// its real size. The addresses of a freed one stay taken, so that a later use is recognised.
#include <sys/mman.h>

#include "tests/cuda_double/state.h"

namespace test::fake {
namespace {

// An address just past an allocation is an overrun of it, not pageable memory.
constexpr size_t kGuardBytes = 4096;

// A kernel gets the address of a whole array of which its GPU may hold only later rows. That must
// not be taken for a pointer into other memory.
size_t LeadBytes(size_t bytes) {
  return std::min<size_t>(bytes / kGuardBytes * 32, 1 << 20) * kGuardBytes;
}

uint64_t FreeBytes(int gpu) {
  return FindGpu(gpu).memory_bytes - FindGpu(gpu).taken_bytes - state().used_bytes[gpu];
}

void *Allocate(Allocation::Kind kind, int gpu, size_t bytes) {
  if (!bytes) return nullptr;
  void *base = mmap(nullptr, LeadBytes(bytes) + bytes + kGuardBytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) throw Refusal{cudaErrorMemoryAllocation};
  base = static_cast<char *>(base) + LeadBytes(bytes);
  Allocation &allocation = MakeOwned<Allocation>();
  allocation.kind = kind;
  allocation.gpu = gpu;
  allocation.base = static_cast<char *>(base);
  allocation.bytes = bytes;
  state().allocations[reinterpret_cast<uintptr_t>(base)] = &allocation;
  state().used_bytes[gpu] += bytes;
  return base;
}

struct Physical : Object {
  int gpu = 0;
  size_t bytes = 0;
};

constexpr size_t kPageBytes = 2 << 20;

Allocation &FindReserved(CUdeviceptr address, size_t bytes, size_t *offset) {
  auto *memory = const_cast<Allocation *>(AllocationAt(address));
  Require(memory && memory->is_reserved && memory->is_live, cudaErrorInvalidValue,
          "the addresses are not reserved");
  *offset = address - reinterpret_cast<uintptr_t>(memory->base);
  Require(*offset % kPageBytes == 0 && bytes % kPageBytes == 0 && *offset + bytes <= memory->bytes,
          cudaErrorInvalidValue, "these are not whole pages of the addresses");
  return *memory;
}

std::set<int> &FindMapping(Allocation &memory, size_t offset, size_t bytes) {
  auto found = memory.mappings.find(offset);
  Require(found != memory.mappings.end() && found->second.first == offset + bytes,
          cudaErrorInvalidValue, "this is not one mapping");
  return found->second.second;
}

Physical &FindPhysical(CUmemGenericAllocationHandle handle) {
  return Find<Physical>(reinterpret_cast<void *>(handle));  // NOLINT(performance-no-int-to-ptr)
}

void Release(void *base, bool is_pinned) {
  RefuseDuringCapture();
  if (!base) return;
  auto found = state().allocations.find(reinterpret_cast<uintptr_t>(base));
  Require(found != state().allocations.end() && found->second->is_live &&
              !found->second->is_reserved &&
              (found->second->kind == Allocation::kPinned) == is_pinned,
          cudaErrorInvalidValue, "this is not a live allocation of that kind");
  // Freeing waits for the work that could use the memory.
  for (const Stream *stream : state().streams)
    if (state().faults.dead_gpu != stream->context->gpu) BlockFor(stream->tail);
  Allocation &allocation = *found->second;
  allocation.is_live = false;
  state().used_bytes[allocation.gpu] -= allocation.bytes;
  madvise(base, allocation.bytes, MADV_DONTNEED);
}

}  // namespace

Allocation::~Allocation() {
  munmap(base - LeadBytes(bytes), LeadBytes(bytes) + bytes + kGuardBytes);
}

const Allocation *AllocationAt(uintptr_t address) {
  auto after = state().allocations.upper_bound(address);
  if (after == state().allocations.begin()) return nullptr;
  const auto &[base, allocation] = *std::prev(after);
  return address - base < allocation->bytes + kGuardBytes ? allocation : nullptr;
}

cudaError_t cudaMalloc(void **out, size_t bytes) {
  RefuseDuringCapture();
  int gpu = CurrentContext().gpu;
  if (bytes > FreeBytes(gpu)) throw Refusal{cudaErrorMemoryAllocation};
  *out = Allocate(Allocation::kDevice, gpu, bytes);
  return cudaSuccess;
}

bool IsMapped(const Allocation &memory, uintptr_t address, size_t bytes, int gpu) {
  size_t offset = address - reinterpret_cast<uintptr_t>(memory.base);
  auto after = memory.mappings.upper_bound(offset);
  if (after == memory.mappings.begin()) return !memory.is_reserved;
  const auto &[end, users] = std::prev(after)->second;
  return offset + bytes <= end && users.count(gpu);
}

CUresult cuMemAddressReserve(CUdeviceptr *out, size_t bytes, size_t, CUdeviceptr,
                             unsigned long long) {
  RefuseDuringCapture();
  if (!state().hardware.has_virtual_memory) throw Refusal{cudaErrorNotSupported};
  Require(bytes && bytes % kPageBytes == 0, cudaErrorInvalidValue, "the size is not whole pages");
  int gpu = CurrentContext().gpu;
  *out = reinterpret_cast<uintptr_t>(Allocate(Allocation::kDevice, gpu, bytes));
  state().allocations.at(*out)->is_reserved = true;
  state().used_bytes[gpu] -= bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  size_t offset;
  Allocation &memory = FindReserved(address, bytes, &offset);
  Require(bytes == memory.bytes && memory.mappings.empty(), cudaErrorInvalidValue,
          "some are still mapped");
  memory.is_live = false;
  madvise(memory.base, bytes, MADV_DONTNEED);
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *out, size_t bytes,
                     const CUmemAllocationProp *kind, unsigned long long) {
  if (bytes > FreeBytes(kind->location.id)) throw Refusal{cudaErrorMemoryAllocation};
  Physical &made = MakeOwned<Physical>();
  made.gpu = kind->location.id;
  made.bytes = bytes;
  *out = reinterpret_cast<uintptr_t>(&made);
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  FindPhysical(handle).is_live = false;
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
  size_t offset;
  Allocation &memory = FindReserved(address, bytes, &offset);
  auto after = memory.mappings.lower_bound(offset + bytes);
  Require(FindPhysical(handle).bytes == bytes && FindPhysical(handle).gpu == memory.gpu &&
              (after == memory.mappings.begin() || std::prev(after)->second.first <= offset),
          cudaErrorInvalidValue, "the memory does not fit there");
  memory.mappings[offset].first = offset + bytes;
  state().used_bytes[memory.gpu] += bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *users,
                        size_t count) {
  size_t offset;
  Allocation &memory = FindReserved(address, bytes, &offset);
  for (const CUmemAccessDesc *user = users; user < users + count; user++) {
    int gpu = user->location.id;
    Require(gpu == memory.gpu || state().hardware.pair(gpu, memory.gpu).are_peers,
            cudaErrorInvalidDevice, "the GPUs are not peers");
    FindMapping(memory, offset, bytes).insert(gpu);
  }
  return CUDA_SUCCESS;
}

// Unlike cudaFree, it waits for nothing.
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  size_t offset;
  Allocation &memory = FindReserved(address, bytes, &offset);
  FindMapping(memory, offset, bytes);
  memory.mappings.erase(offset);
  state().used_bytes[memory.gpu] -= bytes;
  return CUDA_SUCCESS;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  *free_bytes = FreeBytes(CurrentContext().gpu);
  *total_bytes = FindGpu(CurrentContext().gpu).memory_bytes;
  return cudaSuccess;
}

cudaError_t cudaMallocManaged(void **out, size_t bytes, unsigned flags) {
  RefuseDuringCapture();
  Require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost, cudaErrorInvalidValue,
          "the flags must say where it is attached");
  *out = Allocate(Allocation::kManaged, kHost, bytes);
  return cudaSuccess;
}

// With unified addresses, all pinned memory is portable and mapped.
cudaError_t cudaHostAlloc(void **out, size_t bytes, unsigned) {
  RefuseDuringCapture();
  state().pinned.emplace_back(FindGpu(CurrentContext().gpu).numa, bytes);
  *out = Allocate(Allocation::kPinned, kHost, bytes);
  return cudaSuccess;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *asked, void **answers,
                                CUdeviceptr address) {
  const Allocation *memory = AllocationAt(address);
  if (!memory || !memory->is_live) return CUDA_SUCCESS;
  for (unsigned i = 0; i < count; i++) {
    auto answer = [&](auto value) { *static_cast<decltype(value) *>(answers[i]) = value; };
    switch (asked[i]) {
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        answer(memory->kind == Allocation::kPinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
        break;
      case CU_POINTER_ATTRIBUTE_IS_MANAGED: answer(memory->kind == Allocation::kManaged); break;
      case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: answer(std::max(memory->gpu, 0)); break;
      case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: answer(memory->base); break;
      case CU_POINTER_ATTRIBUTE_RANGE_SIZE: answer(memory->bytes); break;
      default: Complain("the double does not know this attribute");
    }
  }
  return CUDA_SUCCESS;
}

cudaError_t cudaFree(void *base) {
  Release(base, false);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void *base) {
  Release(base, true);
  return cudaSuccess;
}

}  // namespace test::fake
