heddle: 1
name: lu
description: LU decomposition. For each pivot, one launch scales its row and one updates the rest.
params: {n: 256}
inputs:
  given: {type: "f32[n, n]", init: rand(1)}
state:
  a: f32[n, n]
kernels:
  lu_start: {file: lu.cu}
  lu_scale: {file: lu.cu}
  lu_update: {file: lu.cu}
nodes:
  - {kernel: lu_start, args: [a, given, n], grid: ["cdiv(n, 32)", "cdiv(n, 8)"], block: [32, 8]}
  - for: k in range(n - 1)
    let: {rest: n - 1 - k}
    nodes:
      - {kernel: lu_scale, args: [a, n, k], grid: "cdiv(rest, 256)", block: 256}
      - kernel: lu_update
        args: [a, n, k]
        grid: ["cdiv(rest, 32)", "cdiv(rest, 8)"]
        block: [32, 8]
