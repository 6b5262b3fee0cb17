heddle: 1
name: jacobi
description: Jacobi iteration in two dimensions. A step is a stencil, and then a copy back.
params: {n: 256, steps: 100, across: "cdiv(n, 32)", down: "cdiv(n, 8)"}
state:
  a: {type: "f32[n, n]", init: rand(1)}
temps:
  b: f32[n, n]
kernels:
  jacobi_average: {file: jacobi.cu}
  jacobi_copy: {file: jacobi.cu}
nodes:
  - repeat: steps
    nodes:
      - {kernel: jacobi_average, args: [a, b, n], grid: [across, down], block: [32, 8]}
      - {kernel: jacobi_copy, args: [a, b, n], grid: [across, down], block: [32, 8]}
