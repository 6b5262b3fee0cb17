# What is new for kernels.
heddle: 1
include: place.yaml
params: {n: 64}
scalars:
  pos: {type: i32, range: [0, 4], init: 2}
inputs:
  x: {type: "f32[n]", init: index()}
outputs:
  y: "f32[n]"
  z: "f32[n]"
  rows: "f32[4, 8]"
  blocks: "u32[4]"
kernels:
  scale:
    code: |
      __global__ void scale(const float *x, float *y, float gain) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        y[i] = gain * x[i];
      }
  count:
    entry: count<n>
    code: |
      template <int N> __global__ void count(unsigned *y) { y[blockIdx.x] = N + gridDim.x; }
nodes:
  - {kernel: scale, args: [x, y, "x[3]"], grid: 4, block: 16, split: 2}
  - {kernel: scale, args: [y, y, max(x)], grid: 4, block: 16, split: {parts: 2, axis: 0}}
  - {kernel: scale, args: ["roll(x[:8], 1)", "rows[pos]", 2], grid: 1, block: 8}
  - kernel: place
    let: {lo: 8}
    args: [{view: "z[lo:lo + 4]", base: z}, {index: lo}]
    grid: 1
    block: 4
  - {kernel: count, args: [blocks], grid: pos + 1, block: 1}
