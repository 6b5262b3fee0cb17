heddle: 1
params: {n: 1048576}
inputs:
  x: {type: "f32[n]", init: index()}
  y: {type: "f32[n]", init: 0.5}
outputs:
  z: f32[n]
kernels:
  saxpy: {file: saxpy.cu}
nodes:
  - {kernel: saxpy, args: [n, 2, x, y, z], threads: n}
