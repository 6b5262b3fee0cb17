heddle: 1
name: vector addition
description: Each device adds its own share of two vectors, so nothing moves between them.

params:
  n: 16777216
inputs:
  a: {type: "f32[n]", init: index()}
  b: {type: "f32[n]", init: 0.5 * index()}
outputs:
  c: f32[n]
nodes:
  - name: add
    map: c = a + b
    split: devices
