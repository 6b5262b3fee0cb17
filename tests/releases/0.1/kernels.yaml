# Every key of the format that concerns kernels.
heddle: 1
params: {n: 64}
scalars: {gain: {type: f32, init: 3}}
inputs:
  x: {type: "f32[n]", init: index()}
  shift: {type: f32, init: 0.5}
outputs: {y: "f32[n]", blocks: "u32[2]"}
structs:
  Span: [i32 count, f32 gain]
kernels:
  scale:
    file: scale.cu
    entry: lib::scale<float>
    defines: {STEP: n / 64}
    include: [.]
    options: [--fmad=false]
    args: [in f32 x, out f32 y, Span span]
    symbols: [in f32 offset]
  count:
    args: [out u32 blocks]
    code: |
      __global__ void count(unsigned *blocks) { *blocks = gridDim.x; }
nodes:
  - kernel: scale
    args: {x: x, y: y, span: {count: n, gain: gain}}
    symbols: {offset: shift}
    threads: n
    block: 32
    shared: 16
  - {kernel: count, args: ["blocks[0]"], grid: [4, 1], block: 1, cluster: 2}
  - {kernel: count, args: ["blocks[1]"], grid: 3, block: 1, cooperative: true}
