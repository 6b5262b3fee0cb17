// Copies of one, two and three dimensions.
#include <cstring>

#include "tests/cuda_double/state.h"

namespace test::fake {
namespace {

struct Side {
  char *base;
  size_t pitch, plane_rows;

  uintptr_t address() const { return reinterpret_cast<uintptr_t>(base); }
  // The offset of the `row`th row of a copy.
  size_t Offset(const cudaExtent &extent, size_t row) const {
    return (row / extent.height * plane_rows + row % extent.height) * pitch;
  }
};

size_t CountRows(const cudaExtent &extent) { return extent.height * extent.depth; }

void Move(const Side &to, const Side &from, const cudaExtent &extent) {
  for (size_t row = 0; row < CountRows(extent); row++)
    memmove(to.base + to.Offset(extent, row), from.base + from.Offset(extent, row), extent.width);
}

// Checks one side and adds it to the work. Returns its allocation, or NULL for pageable memory.
const Allocation *AddSide(const Side &side, const cudaExtent &extent, bool writes, Work &work) {
  Require(side.base, cudaErrorInvalidValue, "a pointer is null");
  Require(side.pitch >= extent.width, cudaErrorInvalidPitchValue, "a pitch is below the width");
  Require(side.plane_rows >= extent.height, cudaErrorInvalidValue, "a plane has too few rows");
  const Allocation *allocation = AllocationAt(side.address());
  if (!allocation) return nullptr;
  size_t reach = side.Offset(extent, CountRows(extent) - 1) + extent.width;
  Require(allocation->is_live, cudaErrorInvalidValue, "the memory was freed");
  Require(side.base - allocation->base + reach <= allocation->bytes, cudaErrorInvalidValue,
          "the copy runs past its allocation");
  Require(IsMapped(*allocation, side.address(), reach, CurrentContext().gpu), cudaErrorInvalidValue,
          "the copy steps over pages that its GPU may not use");
  work.needs.push_back(allocation);
  for (size_t row = 0; row < CountRows(extent); row++) {
    uintptr_t first = side.address() + side.Offset(extent, row);
    work.op.touches.push_back({first, first + extent.width, writes});
  }
  return allocation;
}

// Without peer access the driver goes through host memory, which is sound.
bool LosesData(int a, int b) {
  return a != kHost && b != kHost && state().hardware.pair(a, b).loses_data &&
         (state().peers.count({a, b}) || state().peers.count({b, a}));
}

// Pageable memory is read before the call returns.
std::function<void()> Staged(const Side &to, const Side &from, const cudaExtent &extent) {
  std::vector<char> stage(extent.width * CountRows(extent));
  Move({stage.data(), extent.width, extent.height}, from, extent);
  return [to, extent, stage = std::move(stage)]() mutable {
    Move(to, {stage.data(), extent.width, extent.height}, extent);
  };
}

cudaError_t Copy(const Side &to, const Side &from, const cudaExtent &extent, cudaMemcpyKind kind,
                 cudaStream_t handle) {
  Stream &stream = FindStream(handle);
  ComplainUnlessCurrent(stream);
  if (kind != cudaMemcpyDefault) Complain("the pointers should say where the memory is");
  if (!extent.width || !CountRows(extent)) return cudaSuccess;
  Work work;
  const Allocation *source = AddSide(from, extent, false, work);
  const Allocation *target = AddSide(to, extent, true, work);
  if (stream.capture && !(source && target)) Complain("pageable memory is captured");
  work.op.kind = Op::kCopy;
  int from_gpu = work.op.from_gpu = source ? source->gpu : kHost;
  int to_gpu = work.op.to_gpu = target ? target->gpu : kHost;
  if (extent.width * CountRows(extent) <= state().largest_moved_bytes &&
      !LosesData(from_gpu, to_gpu))
    work.op.effect = source ? [=] { Move(to, from, extent); } : Staged(to, from, extent);
  Submit(stream, std::move(work));
  if (!target && !stream.capture) state().history.Finish(stream.tail);
  return cudaSuccess;
}

Side SideOf(const void *base, size_t pitch, size_t plane_rows) {
  return {static_cast<char *>(const_cast<void *>(base)), pitch, plane_rows};
}

Side SideOf(const cudaPitchedPtr &memory, const cudaPos &at) {
  size_t offset = (at.z * memory.ysize + at.y) * memory.pitch + at.x;
  return {static_cast<char *>(memory.ptr) + offset, memory.pitch, memory.ysize};
}

}  // namespace

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return Copy(SideOf(to, bytes, 1), SideOf(from, bytes, 1), {bytes, 1, 1}, kind, stream);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return Copy(SideOf(to, to_pitch, height), SideOf(from, from_pitch, height), {width, height, 1},
              kind, stream);
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *copy, cudaStream_t stream) {
  return Copy(SideOf(copy->dstPtr, copy->dstPos), SideOf(copy->srcPtr, copy->srcPos), copy->extent,
              copy->kind, stream);
}

}  // namespace test::fake
