# Lanes of the kernels of awkward.cu, which pass two buffers back and forth.
heddle: 1
params:
  kind: -1      # Of kernel; -1 for all in turn.
  lanes: 5
  steps: 6
  rounds: 3
  blocks: 1     # Of the first lane...
  uneven: 0     # ...and how many more each further one has.
  narrow: 0     # How many warps fewer every other lane's blocks have.
  cross: 1      # How far away the lane is that each also reads.
  n: 1000
scalars:
  salt: {type: u32, init: 7}
state:
  u: {type: "u32[2, lanes, n]", init: index() * 2654435761}
structs:
  Box: [i8 small, f64 large, u16 medium]
x-kernel: &usual
  file: awkward.cu
  args: [out u32 out, in u32 a, in u32 b, i32 n, u32 seed]
kernels:
  cube: *usual
  strides: *usual
  bounded: *usual
  cached: *usual
  leaves: *usual
  tiles: *usual
  counts: {file: awkward.cu, args: [inout u32 out, in u32 a, in u32 b, i32 n, u32 seed]}
  helped: *usual
  placed: *usual
  tabled: *usual
  boxed:
    file: awkward.cu
    args: [out u32 out, in u32 a, in u32 b, i32 n, u32 seed, bool flag, Box box, float4 quad, i16 last]
  staged: *usual
  remembers: {<<: *usual, defines: {WITH_GLOBAL: 1}}
nodes:
  - repeat: rounds
    nodes:
      - for: s in range(steps)
        nodes:
          - for: p in range(lanes)
            let:
              k: where(kind < 0, (p + s) % 13, kind)
            nodes:
              - if: k == 0
                nodes:
                  - kernel: cube
                    args: &args
                      out: u[(s + 1) % 2, p]
                      a: u[s % 2, p]
                      b: u[s % 2, (p + cross) % lanes]
                      n: n
                      seed: salt + p
                    grid: [blocks + uneven * p, 1 + (blocks > 1), 1 + 2 * (blocks > 1)]
                    block: [8, 4, 2]
              - if: k == 1
                nodes:
                  - &launch
                    kernel: strides
                    args: *args
                    grid: blocks + uneven * p
                    block: 256 - 32 * narrow * (p % 2)
              - if: k == 2
                nodes: [{<<: *launch, kernel: bounded}]
              - if: k == 3
                nodes: [{<<: *launch, kernel: cached}]
              - if: k == 4
                nodes: [{<<: *launch, kernel: leaves}]
              - if: k == 5
                nodes: [{<<: *launch, kernel: tiles, shared: 1024}]
              - if: k == 6
                nodes: [{<<: *launch, kernel: counts}]
              - if: k == 7
                nodes: [{<<: *launch, kernel: helped}]
              - if: k == 8
                nodes: [{<<: *launch, kernel: placed}]
              - if: k == 9
                nodes: [{<<: *launch, kernel: tabled}]
              - if: k == 10
                nodes:
                  - <<: *launch
                    kernel: boxed
                    args:
                      <<: *args
                      flag: salt > 3
                      box: {small: -3 - p, large: salt * 0.5, medium: salt * 3}
                      quad: [s, 2, 3, salt]
                      last: -p
              - if: k == 11
                nodes: [{<<: *launch, kernel: staged}]
              - if: k == 12
                nodes: [{<<: *launch, kernel: remembers}]
