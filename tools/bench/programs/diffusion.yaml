heddle: 1
name: diffusion
description: >
  Diffusion that keeps an image's edges. One kernel writes four derivatives and a coefficient, and
  the next updates the image from them.
params: {n: 256, steps: 100, tiles: "cdiv(n, 16)"}
inputs:
  given: {type: "f32[n, n]", init: rand(1)}
state:
  image: f32[n, n]
temps:
  north: f32[n, n]
  south: f32[n, n]
  west: f32[n, n]
  east: f32[n, n]
  c: f32[n, n]
kernels:
  diffusion_start: {file: diffusion.cu}
  diffusion_coefficient: {file: diffusion.cu}
  diffusion_update: {file: diffusion.cu}
nodes:
  - {kernel: diffusion_start, args: [image, given, n], grid: [tiles, tiles], block: [16, 16]}
  - repeat: steps
    nodes:
      - kernel: diffusion_coefficient
        args: [image, north, south, west, east, c, n, 0.125]
        grid: [tiles, tiles]
        block: [16, 16]
      - kernel: diffusion_update
        args: [image, north, south, west, east, c, n, 0.5]
        grid: [tiles, tiles]
        block: [16, 16]
