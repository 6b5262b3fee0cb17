heddle: 1
name: alignment
description: Sequence alignment in tiles of 16 by 16. A launch for each anti-diagonal of tiles.
params: {n: 256, gap: 3, tiles: "cdiv(n, 16)"}
inputs:
  similarity: {type: "i32[n, n]", init: i32(10 * rand(1)) - 4}
state:
  score: {type: "i32[n + 1, n + 1]", init: -gap * (index(0) + index(1))}
kernels:
  alignment_tiles: {file: alignment.cu}
nodes:
  - for: diagonal in range(2 * tiles - 1)
    let: {first: "max(diagonal - tiles + 1, 0)", last: "min(diagonal, tiles - 1)"}
    nodes:
      - kernel: alignment_tiles
        args: [score, similarity, n, gap, diagonal, first]
        grid: last - first + 1
        block: 16
