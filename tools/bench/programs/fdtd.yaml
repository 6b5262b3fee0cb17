heddle: 1
name: fdtd
description: Finite differences in the time domain, in two dimensions. Three kernels a step.
params: {n: 256, steps: 100, across: "cdiv(n, 32)", down: "cdiv(n, 8)"}
inputs:
  source: {type: "f32[steps]", init: rand(1)}
state:
  ex: {type: "f32[n, n]", init: rand(2)}
  ey: {type: "f32[n, n]", init: rand(3)}
  hz: {type: "f32[n, n]", init: rand(4)}
kernels:
  fdtd_ey: {file: fdtd.cu}
  fdtd_ex: {file: fdtd.cu}
  fdtd_hz: {file: fdtd.cu}
nodes:
  - for: step in range(steps)
    nodes:
      - {kernel: fdtd_ey, args: [ey, hz, source, n, step], grid: [across, down], block: [32, 8]}
      - {kernel: fdtd_ex, args: [ex, hz, n], grid: [across, down], block: [32, 8]}
      - {kernel: fdtd_hz, args: [hz, ex, ey, n], grid: [across, down], block: [32, 8]}
