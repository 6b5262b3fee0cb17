heddle: 1
name: elimination
description: Gaussian elimination, in blocks of 4 by 4 threads. The grids always cover the matrix.
params: {n: 256}
inputs:
  given: {type: "f32[n, n]", init: rand(1)}
state:
  a: f32[n, n]
  b: f32[n]
  m: f32[n, n]
kernels:
  elimination_start: {file: elimination.cu}
  elimination_multipliers: {file: elimination.cu}
  elimination_update: {file: elimination.cu}
nodes:
  - kernel: elimination_start
    args: [a, b, given, n]
    grid: ["cdiv(n, 32)", "cdiv(n, 8)"]
    block: [32, 8]
  - for: k in range(n - 1)
    nodes:
      - {kernel: elimination_multipliers, args: [m, a, n, k], grid: "cdiv(n, 512)", block: 512}
      - kernel: elimination_update
        args: [m, a, b, n, k]
        grid: ["cdiv(n, 4)", "cdiv(n, 4)"]
        block: [4, 4]
