# Every form of view, reduction and assignment that is new in this release.
heddle: 1
params: {n: 6}
scalars:
  pos: {type: i32, range: [1, n - 1], init: 2}
inputs:
  m: {type: "f32[4, n]", init: (7 * index() + 3) % 11}
  ids: {type: "i32[3]", init: (3 * index() + 2) % 4}
  row: {type: i32, init: 3}
outputs:
  stepped: "f32[2, 3]"
  outer: "f32[4, n]"
  turned: "f32[2, 4, 3]"
  rolled: "f32[4, n]"
  gathered: "f32[3, n]"
  picked: "f32[n]"
  reversed: {type: "f32[n]", init: index()}
  window: "f32[n]"
  cache: "f32[n, 4]"
  gram: "f32[n, n]"
  spectrum: "c64[3]"
  figures: "f32[9]"
  places: "i64[2, 4]"
  peaks: "f32[1, 3, 1]"
  unit: "f32[4, n]"
  updated: {type: "f32[n]", init: 1}
let:
  first: m[0]
  cube: reshape(m, 4, -1, 2)
  seen: first[:pos + 1]
  mid: (first[0] + first[pos]) / 2
nodes:
  - copy: {from: "m[::-2, 1::2]", to: stepped}
  - {map: "outer = m[..., 0][:, None] * first", split: {parts: 2, axis: 1}}
  - copy: {from: "transpose(cube, 2, 0, 1)", to: turned}
  - map: rolled = roll(m, 2, axis=1) - roll(first, -1)
  - {map: gathered = rows, let: {rows: "m[ids]"}}
  - map: picked = m[row] + first[argmax(first)]
  - map: reversed = reversed[::-1]
  - map: window[pos:pos + 2] = first[pos - 1:pos + 1]
  - {copy: {from: column, to: "cache[pos]"}, let: {column: "m[:, pos]"}}
  - map: cache[::5, 0] = 7
  - {gemm: {a: turn, b: m, c: gram}, let: {turn: transpose(m)}}
  - {fft: {from: last, to: spectrum}, let: {last: "m[:, -1]"}}
  - reduce:
      - figures[0] = prod(m[:, 0])
      - figures[1] = mean(seen)
      - figures[2] = any(m > 9)
      - figures[3] = all(m > 0)
      - figures[4] = sum(first[:row])
      - figures[5] = argmax(m)
  - map: ["figures[6] = mid", "figures[7] = size(m)", "figures[8] = size(cube, 1)"]
  - reduce: ["places[0] = argmin(m, axis=1)", "places[1] = argmax(m, axis=-1)"]
  - {reduce: "peaks = max(cube, axis=[0, last], keepdims=true)", let: {last: 2}}
  - map: unit = m * rsqrt(sum(m * m, axis=1, keepdims=true))
  - map: [updated += first, updated *= 3 + 1, updated -= 2 - 1, updated /= 2]
