heddle: 1
name: heat diffusion, with a kernel
description: >
  The plate of heat_map.yaml, stepped by a kernel from heat.cu that is written for one GPU. Each
  device runs some of its blocks, and only the rows between those cross.

params:
  n: 2048
  steps: 100  # an even number: a round of the loop is two steps
scalars:
  rate: {type: f32, init: 0.2}
inputs:
  plate:
    type: f32[n, n]
    init: where(index(0) == 0, 100, 0)
outputs:
  u: f32[n, n]
temps:
  v: f32[n, n]
kernels:
  diffuse: {file: heat.cu}
nodes:
  - name: start
    map: [u = plate, v = plate]
    split: devices
  - repeat: steps / 2
    nodes:
      - name: there
        kernel: diffuse
        args: [u, v, n, rate]
        grid: &grid ["cdiv(n, 32)", "cdiv(n, 8)"]
        block: [32, 8]
        split: devices
      - name: back
        kernel: diffuse
        args: [v, u, n, rate]
        grid: *grid
        block: [32, 8]
        split: devices
