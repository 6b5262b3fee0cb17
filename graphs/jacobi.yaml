heddle: 1
name: Jacobi, with a convergence test
description: >
  Solves (4 + shift) u - (the four neighbours of u) = f on a grid whose edges are zero. Each device
  keeps a band of rows. A sweep needs one row from each neighbour, and a test one number.

params:
  n: 2048
  shift: 1.0       # the smaller, the more sweeps it takes; 0 gives Poisson's equation
  test_every: 10   # sweeps between tests; rounded up to even, since they go from u to v and back
  most_tests: 1000
  weight: 1.0 / (4 + shift)
scalars:
  tolerance: {type: f32, init: 1e-4}
inputs:
  f: {type: "f32[n, n]", init: rand(1)}
outputs:
  u: f32[n, n]
  change: {type: f32, init: INFINITY}  # the largest change in the last sweep
  sweeps: i32
temps:
  v: f32[n, n]
nodes:
  - name: start
    map: v = 0
    split: devices
  - while: change > tolerance
    max: most_tests
    nodes:
      - repeat: cdiv(test_every, 2)
        nodes:
          - name: there
            map: >
              v[1:-1, 1:-1] = weight *
              (f[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
            split: devices
          - name: back
            map: >
              u[1:-1, 1:-1] = weight *
              (f[1:-1, 1:-1] + v[:-2, 1:-1] + v[2:, 1:-1] + v[1:-1, :-2] + v[1:-1, 2:])
            split: devices
      - name: test
        reduce: change = max(abs(u[1:-1] - v[1:-1]))
        split: devices
      - name: count
        map: sweeps = sweeps + 2 * cdiv(test_every, 2)
