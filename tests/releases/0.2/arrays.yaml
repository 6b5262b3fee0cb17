# Arrays in containers: w.0 is [1, 2] and w.1 is [3, 4], in BF16; bias is [10, 20], in deflated i16.
heddle: 1
inputs:
  w: {type: "f32[2, 2]", file: "model.safetensors#w.{0}"}
  bias: {type: "f32[2]", file: model.npz#bias}
outputs: {y: "f32[2, 2]"}
nodes: [map: y = w + bias]
