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

void Release(void *base, bool is_pinned) {
  RefuseDuringCapture();
  if (!base) return;
  auto found = state().allocations.find(reinterpret_cast<uintptr_t>(base));
  Require(found != state().allocations.end() && found->second->is_live &&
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
