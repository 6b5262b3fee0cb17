# Sub-graphs, and what is new in loops and branches.
heddle: 1
include: [layers.yaml]
scalars:
  rounds: {type: u8, range: [0, 9], init: 3}
outputs:
  u: {type: "f32[8]", init: 64 * (index() == 0)}
  v: "f32[8]"
  a: i32
  b: {type: i32, init: 1}
  c: i32
  p: {type: "i64[2]", init: 1 + index()}
  q: "i64[2]"
graphs:
  grow:
    args: [inout i64 x]
    nodes: [{call: double, args: x}, {call: double, args: [x], params: {times: 3}}]
nodes:
  - repeat: rounds
    swap: [u, v]
    let: {one: 1}
    nodes:
      - {call: step, args: {src: u, dst: v, heat: one}, params: {rate: 0.125}}
  - {name: last, call: step, args: [u, v, a], device: devices - 1, cost: 5us}
  - while: b < limit
    max: 20
    swap: [[a, b, c], [p, q]]
    let: {limit: 30}
    after: last/gather
    nodes: [map: c = a + b, map: q = p + 1]
  - if: any(big)
    let: {big: p > 8}
    nodes: [{call: grow, args: [tail], let: {tail: "p[1:]"}}]
