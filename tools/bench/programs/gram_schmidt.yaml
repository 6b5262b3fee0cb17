heddle: 1
name: gram_schmidt
description: QR decomposition by the modified Gram-Schmidt process. Three kernels a column.
params: {n: 64, blocks: "cdiv(n, 256)"}
inputs:
  given: {type: "f32[n, n]", init: rand(1)}
state:
  q: f32[n, n]
  r: f32[n, n]
temps:
  a: f32[n, n]
kernels:
  gram_schmidt_start: {file: gram_schmidt.cu}
  gram_schmidt_norm: {file: gram_schmidt.cu}
  gram_schmidt_normalize: {file: gram_schmidt.cu}
  gram_schmidt_project: {file: gram_schmidt.cu}
nodes:
  - kernel: gram_schmidt_start
    args: [a, given, n]
    grid: ["cdiv(n, 32)", "cdiv(n, 8)"]
    block: [32, 8]
  - for: k in range(n)
    nodes:
      - {kernel: gram_schmidt_norm, args: [a, r, n, k], grid: 1, block: 256}
      - {kernel: gram_schmidt_normalize, args: [a, r, q, n, k], grid: blocks, block: 256}
      - {kernel: gram_schmidt_project, args: [a, r, q, n, k], grid: blocks, block: 256}
