# For the programs, the streams and the profiles.
heddle: 1
params: {n: 4}
scalars: {gain: {type: f32, init: 2}}
inputs:
  x: "f32[n]"
  shift: {type: f32, init: 1}
outputs: {y: "f32[n]"}
nodes:
  - {name: affine, map: y = gain * x + shift}
