heddle: 1
name: GPT-2
description: >
  One token a replay: reads `token` at position `pos`, and leaves the likeliest next one in `token`.
  The weights are openai-community/gpt2's, as published: --file model.safetensors=PATH.

params: {layers: 12, heads: 12, d: 768, vocab: 50257, context: 1024}
scalars:
  pos: {type: i32, range: [0, context]}
inputs:
  wte: {type: "f32[vocab, d]", file: "model.safetensors#wte.weight"}
  wpe: {type: "f32[context, d]", file: "model.safetensors#wpe.weight"}
  ln1_w: {type: "f32[layers, d]", file: "model.safetensors#h.{0}.ln_1.weight"}
  ln1_b: {type: "f32[layers, d]", file: "model.safetensors#h.{0}.ln_1.bias"}
  qkv_w: {type: "f32[layers, d, 3 * d]", file: "model.safetensors#h.{0}.attn.c_attn.weight"}
  qkv_b: {type: "f32[layers, 3 * d]", file: "model.safetensors#h.{0}.attn.c_attn.bias"}
  out_w: {type: "f32[layers, d, d]", file: "model.safetensors#h.{0}.attn.c_proj.weight"}
  out_b: {type: "f32[layers, d]", file: "model.safetensors#h.{0}.attn.c_proj.bias"}
  ln2_w: {type: "f32[layers, d]", file: "model.safetensors#h.{0}.ln_2.weight"}
  ln2_b: {type: "f32[layers, d]", file: "model.safetensors#h.{0}.ln_2.bias"}
  up_w: {type: "f32[layers, d, 4 * d]", file: "model.safetensors#h.{0}.mlp.c_fc.weight"}
  up_b: {type: "f32[layers, 4 * d]", file: "model.safetensors#h.{0}.mlp.c_fc.bias"}
  down_w: {type: "f32[layers, 4 * d, d]", file: "model.safetensors#h.{0}.mlp.c_proj.weight"}
  down_b: {type: "f32[layers, d]", file: "model.safetensors#h.{0}.mlp.c_proj.bias"}
  lnf_w: {type: "f32[d]", file: "model.safetensors#ln_f.weight"}
  lnf_b: {type: "f32[d]", file: "model.safetensors#ln_f.bias"}
state:
  token: i32
  cache: f32[layers, 2, heads, context, d / heads]  # keys and values
outputs:
  logits: f32[vocab]
temps: {x: "f32[d]", y: "f32[d]"}
graphs:
  norm:
    args: [in f32 src, in f32 gain, in f32 bias, out f32 dst]
    nodes:
      - map: [dst = src - mean(src), dst = dst * rsqrt(mean(dst * dst) + 1e-5) * gain + bias]
  layer:
    params: {l: 0}
    temps: {qkv: "f32[3 * d]", scores: "f32[heads, context]", h: "f32[4 * d]"}
    let:
      new: reshape(qkv, 3, heads, -1)  # this token's query, key and value
      keys: cache[l, 0, :, :pos + 1]
      values: cache[l, 1, :, :pos + 1]
      p: scores[:, :pos + 1]
    nodes:
      - {call: norm, args: [x, "ln1_w[l]", "ln1_b[l]", y]}
      - gemm: {a: y, b: "qkv_w[l]", c: qkv}
      - map:
          - qkv += qkv_b[l]
          - cache[l, :, :, pos] = new[1:]
          - p = sum(new[0, :, None] * keys, axis=2) / sqrt(d / heads)
          - p = exp(p - max(p, axis=1, keepdims=true))
          - p /= sum(p, axis=1, keepdims=true)
          - reshape(y, heads, -1) = sum(p[..., None] * values, axis=1)
          - x += out_b[l]
      - gemm: {a: y, b: "out_w[l]", c: x, beta: 1}
      - {call: norm, args: [x, "ln2_w[l]", "ln2_b[l]", y]}
      - gemm: {a: y, b: "up_w[l]", c: h}
      - map:
          - h += up_b[l]
          - h *= 0.5 + 0.5 * tanh(0.7978845608 * (h + 0.044715 * h * h * h))
          - x += down_b[l]
      - gemm: {a: h, b: "down_w[l]", c: x, beta: 1}
nodes:
  - map: x = wte[token] + wpe[pos]
  - {for: i in range(layers), nodes: [{call: layer, params: {l: i}}]}
  - {call: norm, args: [x, lnf_w, lnf_b, y]}
  - gemm: {a: wte, b: y, c: logits}
  - reduce: token = argmax(logits)
