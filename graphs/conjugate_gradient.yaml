heddle: 1
name: conjugate gradient
description: >
  Solves A x = b for a symmetric positive definite A in CSR form, with the product from csr.cu.
  Each device keeps a band of rows. An iteration moves `reach` elements of p from each neighbour,
  and the parts and totals of two dot products.

params:
  n: 1048576
  nnz: 5 * n
  # Two bounds on A tell the plan what a band of rows can touch. If A breaks one, x is NaN.
  reach: 1024  # how far an entry may be from the diagonal
  longest: 5   # how many entries a row may have
  most_iterations: 1000
scalars:
  tolerance: {type: f64, init: 1e-8}  # for |b - A x| / |b|
inputs:
  # By default A has five diagonals, at -reach, -1, 0, 1 and reach. Where one runs off the
  # matrix, a zero is stored.
  starts: {type: "i32[n + 1]", init: 5 * index()}
  columns:
    type: i32[nnz]
    init: >
      min(n - 1, max(0, index() / 5 + (index() % 5 == 3) - (index() % 5 == 1) +
                        reach * ((index() % 5 == 4) - (index() % 5 == 0))))
  values:
    type: f64[nnz]
    init: >
      4.5 * (index() % 5 == 2) -
      (index() % 5 == 1 && index() / 5 >= 1) - (index() % 5 == 3 && index() / 5 < n - 1) -
      (index() % 5 == 0 && index() / 5 >= reach) - (index() % 5 == 4 && index() / 5 < n - reach)
  b: {type: "f64[n]", init: rand(1)}
outputs:
  x: f64[n]
  iterations: i32
temps:
  r: f64[n]  # the residual
  p: f64[n]  # the direction
  q: f64[n]  # A p
  bb: f64
  rr: f64
  pq: f64
  last_rr: f64
kernels:
  multiply:
    file: csr.cu
    args: [in i32 starts, in i32 columns, in f64 values, int2 entries,
           in f64 x, int2 span, out f64 y, i32 rows]
nodes:
  - {name: start, map: [r = b, p = b], split: devices}
  - {name: norm, reduce: bb = sum(b * b), split: devices}
  - map: rr = bb
  - while: rr > tolerance * tolerance * bb
    max: most_iterations
    nodes:
      - for: d in range(devices)
        let:
          lo: d * n / devices
          hi: (d + 1) * n / devices
          first: max(nnz - (n - lo) * longest, 0)
          end: min(hi * longest, nnz)
          left: max(lo - reach, 0)
          right: min(hi + reach, n)
        device: d
        nodes:
          - name: multiply
            kernel: multiply
            args:
              starts: starts[lo:hi+1]
              columns: columns[first:end]
              values: values[first:end]
              entries: [first, end]
              x: p[left:right]
              span: [left, right]
              y: q[lo:hi]
              rows: hi - lo
            threads: hi - lo
      - {name: curvature, reduce: pq = sum(p * q), split: devices}
      - map: [last_rr = rr, iterations = iterations + 1]
      - {name: step, map: [x = x + last_rr / pq * p, r = r - last_rr / pq * q], split: devices}
      - {name: residual, reduce: rr = sum(r * r), split: devices}
      - {name: turn, map: p = r + rr / last_rr * p, split: devices}
