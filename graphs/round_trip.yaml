heddle: 1
name: round trip
description: Copies a vector from the first device to the last, doubles it there, and copies it back.

params:
  n: 1048576
inputs:
  original: {type: "i32[n]", init: index(), device: 0}
temps:
  away: i32[n]
outputs:
  doubled: i32[n]
nodes:
  - name: send
    copy: {from: original, to: away}
    device: devices - 1
  - name: double
    map: away = 2 * away
    device: devices - 1
  - name: return
    copy: {from: away, to: doubled}
    device: 0
