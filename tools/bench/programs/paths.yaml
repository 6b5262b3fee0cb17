heddle: 1
name: paths
description: Dynamic programming down a grid, with a launch for each row.
params: {n: 1024, rows: 256, blocks: "cdiv(n, 256)"}
inputs:
  cost: {type: "i32[rows, n]", init: i32(10 * rand(1)) - 4}
state:
  even: i32[n]
  odd: i32[n]
kernels:
  paths_start: {file: paths.cu}
  paths_row: {file: paths.cu}
nodes:
  - {kernel: paths_start, args: [even, cost, n], grid: blocks, block: 256}
  - for: row in range(1, rows)
    nodes:
      - if: row % 2 == 1
        nodes: [{kernel: paths_row, args: [even, odd, cost, n, row], grid: blocks, block: 256}]
        else: [{kernel: paths_row, args: [odd, even, cost, n, row], grid: blocks, block: 256}]
