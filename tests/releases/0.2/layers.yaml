# For calls.yaml to include.
heddle: 1
graphs:
  step:
    description: A step of diffusion on a ring
    params: {rate: 0.25}
    args: [in f32 src, out f32 dst, f32 heat]
    temps: {around: "f32[size(src)]"}
    let: {change: around - 2 * src}
    nodes:
      - {name: gather, map: "around = roll(src, 1) + roll(src, -1)"}
      - map: dst = src + rate * change + heat
  double:
    params: {times: 1}
    args: [inout void x]
    nodes: [{repeat: times, nodes: [map: x *= 2]}]
