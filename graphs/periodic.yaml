heddle: 1
name: reaction and diffusion in a periodic box
description: >
  The Gray-Scott model in three dimensions: v feeds on u, and both diffuse. Each device keeps a slab
  of planes. A step needs one plane of each field from each neighbour, and the slabs form a ring.

params:
  n: 128
  steps: 100
scalars:
  feed: {type: f32, init: 0.04}
  kill: {type: f32, init: 0.06}
inputs:
  first_u: {type: "f32[n, n, n]", init: 1}
  first_v: {type: "f32[n, n, n]", init: 0.5 * (rand(1) < 0.4)}
outputs:
  u: f32[n, n, n]
  v: f32[n, n, n]
  mean_v: f32
temps:
  next_u: f32[n, n, n]
  next_v: f32[n, n, n]
graphs:
  diffuse:
    params: {rate: 0.1}
    args: [in f32 src, out f32 dst]
    nodes:
      - map: >
          dst = src + rate * (
          roll(src, 1, axis=0) + roll(src, -1, axis=0) +
          roll(src, 1, axis=1) + roll(src, -1, axis=1) +
          roll(src, 1, axis=2) + roll(src, -1, axis=2) - 6 * src)
        split: devices
nodes:
  - {name: start, map: [u = first_u, v = first_v], split: devices}
  - repeat: steps
    swap: [[u, next_u], [v, next_v]]
    nodes:
      - {call: diffuse, args: [u, next_u], params: {rate: 0.125}}
      - {call: diffuse, args: [v, next_v], params: {rate: 0.0625}}
      - name: react
        map:
          - next_u += feed * (1 - u) - u * v * v
          - next_v += u * v * v - (feed + kill) * v
        split: devices
  - {name: mean, reduce: mean_v = mean(v), split: devices}
