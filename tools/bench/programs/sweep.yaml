heddle: 1
name: sweep
description: A sweep down a matrix, with a launch for each row.
params: {n: 256}
inputs:
  weight: {type: "f32[n, n]", init: rand(1)}
state:
  x: {type: "f32[n, n]", init: rand(2)}
kernels:
  sweep_row: {file: sweep.cu}
nodes:
  - for: i in range(1, n)
    nodes:
      - {kernel: sweep_row, args: [x, weight, n, i], grid: "cdiv(n, 256)", block: 256}
