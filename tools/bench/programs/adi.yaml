heddle: 1
name: adi
description: >
  A step of the alternating direction implicit method. The sweeps along rows have a thread for each
  row, and those along columns a launch for each row.
params: {n: 256, blocks: "cdiv(n, 256)"}
inputs:
  given: {type: "f32[n, n]", init: rand(1)}
  a: {type: "f32[n, n]", init: rand(2)}
state:
  x: f32[n, n]
temps:
  b: f32[n, n]
kernels:
  adi_start: {file: adi.cu}
  adi_rows_forward: {file: adi.cu}
  adi_last_column: {file: adi.cu}
  adi_rows_back: {file: adi.cu}
  adi_columns_forward: {file: adi.cu}
  adi_last_row: {file: adi.cu}
  adi_columns_back: {file: adi.cu}
nodes:
  - {kernel: adi_start, args: [x, b, given, n], grid: ["cdiv(n, 32)", "cdiv(n, 8)"], block: [32, 8]}
  - {kernel: adi_rows_forward, args: [x, a, b, n], grid: blocks, block: 256}
  - {kernel: adi_last_column, args: [x, b, n], grid: blocks, block: 256}
  - {kernel: adi_rows_back, args: [x, a, b, n], grid: blocks, block: 256}
  - for: down in range(1, n)
    nodes:
      - {kernel: adi_columns_forward, args: [x, a, b, n, down], grid: blocks, block: 256}
  - {kernel: adi_last_row, args: [x, b, n], grid: blocks, block: 256}
  - for: up in range(n - 2, -1, -1)
    nodes:
      - {kernel: adi_columns_back, args: [x, a, b, n, up], grid: blocks, block: 256}
