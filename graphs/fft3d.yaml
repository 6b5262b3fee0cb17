heddle: 1
name: 3-D FFT
description: >
  A Fourier transform of a volume, by slabs. Each device transforms some planes along y and z. An
  all-to-all then gives it whole lines along x. A second one restores the layout.

params: {nx: 128, ny: 128, nz: 128}
inputs:
  field: {type: "c64[nx, ny, nz]", init: "complex(rand(1) - 0.5, rand(2) - 0.5)"}
outputs:
  spectrum: c64[nx, ny, nz]
temps:
  planes: c64[nx, ny, nz]
  turned: c64[ny, nz, nx]
  lines: c64[ny, nz, nx]
nodes:
  - {name: along_yz, fft: {from: field, to: planes, axes: [1, 2]}, split: devices}
  - {name: turn, map: "turned = transpose(planes, 1, 2, 0)", split: devices}
  - {name: along_x, fft: {from: turned, to: lines}, split: devices}
  - {name: turn_back, map: "spectrum = transpose(lines, 2, 0, 1)", split: devices}
