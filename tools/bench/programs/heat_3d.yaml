heddle: 1
name: heat_3d
description: A heat stencil in three dimensions, from one cube to another and back.
params: {n: 32, rounds: 50, across: "cdiv(n, 32)", down: "cdiv(n, 8)"}
state:
  a: {type: "f32[n, n, n]", init: rand(1)}
  b: {type: "f32[n, n, n]", init: rand(1)}
kernels:
  heat_3d_step: {file: heat_3d.cu}
nodes:
  - repeat: rounds
    nodes:
      - {kernel: heat_3d_step, args: [a, b, n], grid: [across, down, n], block: [32, 8]}
      - {kernel: heat_3d_step, args: [b, a, n], grid: [across, down, n], block: [32, 8]}
