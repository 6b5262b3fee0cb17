heddle: 1
name: tiled_heat
description: A heat stencil through shared memory, from one plate to another and back.
params: {n: 256, rounds: 50, tiles: "cdiv(n, 14)"}
inputs:
  power: {type: "f32[n, n]", init: rand(1)}
state:
  a: {type: "f32[n, n]", init: 20 + 10 * rand(2)}
temps:
  b: f32[n, n]
kernels:
  tiled_heat_step: {file: tiled_heat.cu}
nodes:
  - repeat: rounds
    nodes:
      - {kernel: tiled_heat_step, args: [a, b, power, n], grid: [tiles, tiles], block: [16, 16]}
      - {kernel: tiled_heat_step, args: [b, a, power, n], grid: [tiles, tiles], block: [16, 16]}
