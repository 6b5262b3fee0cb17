heddle: 1
name: heat diffusion, in map
description: >
  Heat spreads over a plate whose edges are held at their first temperature. Each device keeps
  a band of rows. Heddle sees from the views that a step needs one row from each neighbour.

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
nodes:
  - name: start
    map: [u = plate, v = plate]
    split: devices
  - repeat: steps / 2
    nodes:
      - name: there
        map: >
          v[1:-1, 1:-1] = u[1:-1, 1:-1] + rate *
          (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])
        split: devices
      - name: back
        map: >
          u[1:-1, 1:-1] = v[1:-1, 1:-1] + rate *
          (v[:-2, 1:-1] + v[2:, 1:-1] + v[1:-1, :-2] + v[1:-1, 2:] - 4 * v[1:-1, 1:-1])
        split: devices
