# Every key of the format that needs no kernel. All numbers are exact in their types.
heddle: 1
name: builtins
description: Maps, reductions, products, transforms, loops and branches
x-row: &row {type: "f32[n]"}
params:
  n: 8
  cuts: [0, n / 2, n]
scalars:
  gain: {type: f32, init: 2}
  negate: bool
inputs:
  ramp: {<<: *row, init: index(), memory: host}
  bytes: {type: "u8[4]", file: abcd.raw, memory: mapped}
  matrix: {type: "f32[2, n]", init: index(0) + 1, device: 0, memory: peer}
outputs:
  scaled: {<<: *row, memory: device}
  moved: {<<: *row, memory: managed}
  total: f64
  peaks: "f32[2]"
  least: u8
  gram: {type: "f32[2, 2]", init: 1}
  outer: "f32[n, n]"
  spectrum: "c64[n / 2 + 1]"
  back: *row
  doubled: {type: i32, init: 1}
  sign: i8
  noise: "f32[4]"
state:
  count: i64
temps:
  product: "f32[2, n]"
nodes:
  - for: p in range(2)
    let: {lo: "cuts[p]", hi: "cuts[p + 1]"}
    device: p % devices
    nodes:
      - {name: scale, map: "scaled[lo:hi] = gain * ramp[lo:hi]", after: "scale[p - 1]", cost: 5us}
  - {copy: {from: scaled, to: moved}, split: 2}
  - map: [product = matrix * ramp, noise = rand(7)]
  - reduce: [total = sum(f64(product)), "peaks = max(product, axis=1)", least = min(bytes)]
  - gemm: {a: matrix, b: matrix, c: gram, trans_b: true, alpha: gain, beta: 1, tf32: false}
  - gemm: {a: matrix, b: product, c: outer, trans_a: true}
  - fft: {from: ramp, to: spectrum}
  - fft: {from: spectrum, to: back, inverse: true, axes: [0]}
  - repeat: 3
    nodes:
      - map: count = count + 1
  - while: doubled < 100
    max: 5
    on_max: continue
    nodes:
      - map: doubled = 2 * doubled
  - if: negate
    nodes:
      - map: sign = -1
    else:
      - map: sign = 1
