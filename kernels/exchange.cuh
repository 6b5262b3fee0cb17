// The one block that stands between the other launches of a line: see engine/ir/lines.h. Its first
// warp waits and its second raises, a thread for each flag. Only plain stores cross to a peer.

// The host's memory is far, so a wait looks there only now and then.
__device__ inline void hd_await(const hd_exchange &e, const unsigned long long *flag,
                                unsigned long long target) {
  unsigned long long start_ns = 0, now_ns, seen;
  for (unsigned polls = 1;; polls++) {
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(seen) : "l"(flag) : "memory");
    if (seen >= target) return;
    if (polls % 1024) continue;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
    if (!start_ns) start_ns = now_ns;
    volatile unsigned *report = e.report, *grace_ms = e.grace_ms;
    const unsigned long long grace_ns = *grace_ms * 1000000ULL;
    if (now_ns <= start_ns + (grace_ns ? grace_ns : e.patience_ns)) continue;
    if (!*report) *report = HD_REPORT_LATE;
    *grace_ms = 1;
    *e.overrun = 1;
    return;
  }
}

// The units that one thread copies at a time.
struct hd_exchange_batch {
  enum { COUNT = 4 };
  char *to[COUNT];  // Null past the last unit.
  const char *from[COUNT];
};

__device__ inline hd_exchange_batch hd_find_batch(const hd_exchange &e, unsigned first) {
  hd_exchange_batch batch = {};
#pragma unroll
  for (unsigned b = 0; b < batch.COUNT; b++) {
    unsigned unit = first + b * blockDim.x, c = 0;
    if (unit >= e.unit_count) continue;
    while (c + 1 < e.copy_count && e.copies[c + 1].first_unit <= unit) c++;
    const hd_exchange_copy &copy = e.copies[c];
    unit -= copy.first_unit;
    unsigned row = unit < copy.row_units ? 0 : unit / copy.row_units;
    unsigned offset = (unit - row * copy.row_units) * e.unit_bytes;
    batch.from[b] = copy.from + row * copy.from_pitch + offset;
    batch.to[b] = copy.to + row * copy.to_pitch + offset;
  }
  return batch;
}

template <typename Unit>
__device__ inline void hd_copy_batch(const hd_exchange_batch &batch) {
  Unit values[hd_exchange_batch::COUNT] = {};
#pragma unroll
  for (unsigned b = 0; b < batch.COUNT; b++)
    if (batch.to[b]) values[b] = *(const Unit *)batch.from[b];
#pragma unroll
  for (unsigned b = 0; b < batch.COUNT; b++)
    if (batch.to[b]) *(Unit *)batch.to[b] = values[b];
}

// All that needs no memory is worked out before the launch before this one has ended.
__device__ inline void hd_run_exchange(const hd_exchange &e) {
  const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const bool waits = warp == 0 && lane < e.wait_count, raises = warp == 1 && lane < e.raise_count;
  const hd_exchange_flag own = (warp ? e.raises : e.waits)[lane % HD_EXCHANGE_FLAGS];
  hd_exchange_batch batch = hd_find_batch(e, threadIdx.x);
#if __CUDA_ARCH__ >= 900
  asm volatile("pmevent 0; griddepcontrol.wait;" ::: "memory");
  if (e.hands_over) asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
  const unsigned long long count = waits || raises ? *own.count + own.stride : 0;
  const bool must_wait = waits && !*e.overrun;
  if (e.first_wait_count) {
    if (must_wait && lane < e.first_wait_count) hd_await(e, own.flag, count - own.lag);
    __syncthreads();
  }
  for (unsigned first = threadIdx.x; batch.to[0];) {
    if (e.unit_bytes == 16)
      hd_copy_batch<uint4>(batch);
    else if (e.unit_bytes == 4)
      hd_copy_batch<unsigned>(batch);
    else
      hd_copy_batch<unsigned char>(batch);
    batch = hd_find_batch(e, first += batch.COUNT * blockDim.x);
  }
  __syncthreads();
  if (raises) asm volatile("st.release.sys.u64 [%0], %1;" ::"l"(own.flag), "l"(count) : "memory");
  if (waits || raises) *own.count = count;
  if (must_wait && lane >= e.first_wait_count) hd_await(e, own.flag, count - own.lag);
}
