heddle: 1
name: heat diffusion, with a kernel
description: >
  The plate of heat_map.yaml, stepped by a kernel from heat.cu. Device p keeps the rows from lo to
  hi and reads one more on each side, so only those halo rows cross between devices.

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
kernels:
  diffuse:
    file: heat.cu
    args: [in f32 src, out f32 dst, i32 rows, i32 cols, f32 rate]
x-band: &band  # keys that start with x- are ignored, so they can hold anchors
  for: p in range(devices)
  device: p
  let:
    lo: max(p * n / devices, 1)
    hi: min((p + 1) * n / devices, n - 1)
nodes:
  - for: p in range(devices)
    device: p
    let: {a: p * n / devices, b: (p + 1) * n / devices}
    nodes:
      - name: start
        map: ["u[a:b] = plate[a:b]", "v[a:b] = plate[a:b]"]
  - repeat: steps / 2
    nodes:
      - <<: *band
        nodes:
          - name: there
            kernel: diffuse
            args: ["u[lo-1:hi+1]", "v[lo:hi]", hi - lo, n, rate]
            threads: (hi - lo) * n
      - <<: *band
        nodes:
          - name: back
            kernel: diffuse
            args: ["v[lo-1:hi+1]", "u[lo:hi]", hi - lo, n, rate]
            threads: (hi - lo) * n
