heddle: 1
name: pipeline
description: Rounds of six element-wise kernels, through temps.
params: {n: 65536, rounds: 10, blocks: "cdiv(n, 256)"}
state:
  x: {type: "f32[n]", init: rand(1)}
temps:
  scaled: f32[n]
  shifted: f32[n]
  rectified: f32[n]
  clamped: f32[n]
  smoothed: f32[n]
kernels:
  pipeline_scale: {file: pipeline.cu}
  pipeline_shift: {file: pipeline.cu}
  pipeline_rectify: {file: pipeline.cu}
  pipeline_clamp: {file: pipeline.cu}
  pipeline_smooth: {file: pipeline.cu}
  pipeline_blend: {file: pipeline.cu}
nodes:
  - repeat: rounds
    nodes:
      - {kernel: pipeline_scale, args: [x, scaled, n, 1.5], grid: blocks, block: 256}
      - {kernel: pipeline_shift, args: [scaled, shifted, n, -0.5], grid: blocks, block: 256}
      - {kernel: pipeline_rectify, args: [shifted, rectified, n], grid: blocks, block: 256}
      - kernel: pipeline_clamp
        args: [rectified, clamped, n, 0.125, 0.875]
        grid: blocks
        block: 256
      - {kernel: pipeline_smooth, args: [clamped, smoothed, n], grid: blocks, block: 256}
      - {kernel: pipeline_blend, args: [smoothed, x, n, 0.125], grid: blocks, block: 256}
