heddle: 1
name: image pipeline
description: >
  Filters a clip of grey frames tile by tile, and equalises it with one tone curve, so that it does
  not flicker. The kernels are in image.cu. Each device takes some of the frames. Only the
  histogram and the curve cross.

params:
  count: 16
  height: 1080
  width: 1920
  radius: 2
  tile_rows: 544  # the tiles need not divide the frame evenly
  tile_cols: 960
  # The result has only the pixels under which the whole filter fits.
  rows: height - 2 * radius
  cols: width - 2 * radius
inputs:
  frames:  # by default a dull, noisy pattern
    type: u8[count, height, width]
    init: 90 + 30 * sin(0.02f * index(1)) * cos(0.02f * index(2) + index(0)) + 20 * rand(1)
  taps:  # by default a blur whose weights add up to 1
    type: f32[2 * radius + 1, 2 * radius + 1]
    init: >
      (radius + 1 - abs(index(0) - radius)) * (radius + 1 - abs(index(1) - radius)) /
      pow(radius + 1, 4)
outputs:
  result: u8[count, rows, cols]
  histograms: u32[count, 256]  # of each filtered frame
temps:
  filtered: u8[count, rows, cols]
  total: u64[256]
  curve: u8[256]
x-image: &image {file: image.cu, defines: {RADIUS: radius}}
kernels:
  filter:
    <<: *image
    args: [in strided u8 src, i32 src_pitch, out strided u8 dst, i32 dst_pitch, int2 size]
    symbols: [in f32 taps]
  tally:
    <<: *image
    args: [in strided u8 src, i32 pitch, int2 size, inout u32 bins]
  make_curve:
    <<: *image
    args: [in u64 bins, out u8 curve]
  apply_curve:
    <<: *image
    args: [in u8 curve, in u8 src, out u8 dst, i32 pixels]
x-frames: &frames
  for: f in range(count)
  device: ((f + 1) * devices - 1) / count  # the bands that `split: devices` cuts
nodes:
  - <<: *frames
    nodes:
      - for: t in range(cdiv(rows, tile_rows) * cdiv(cols, tile_cols))
        let:
          y: t / cdiv(cols, tile_cols) * tile_rows
          x: t % cdiv(cols, tile_cols) * tile_cols
          h: min(tile_rows, rows - y)
          w: min(tile_cols, cols - x)
        nodes:
          - name: filter
            kernel: filter
            args:
              src: frames[f, y:y+h+2*radius, x:x+w+2*radius]
              src_pitch: stride(frames, 1)
              dst: filtered[f, y:y+h, x:x+w]
              dst_pitch: stride(filtered, 1)
              size: [w, h]
            symbols: {taps: taps}
            grid: ["cdiv(w, 32)", "cdiv(h, 8)"]
            block: [32, 8]
          - name: tally
            kernel: tally
            args: ["filtered[f, y:y+h, x:x+w]", "stride(filtered, 1)", [w, h], "histograms[f]"]
            grid: cdiv(h, 4)
            block: 256
  - name: total
    reduce: total = sum(histograms, axis=0)
    split: devices
  - name: curve
    kernel: make_curve
    args: [total, curve]
    threads: 256
  - <<: *frames
    nodes:
      - name: equalise
        kernel: apply_curve
        args: [curve, "filtered[f]", "result[f]", rows * cols]
        threads: rows * cols
