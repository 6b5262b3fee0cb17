heddle_profile: 1
devices:
  - name: "cpu"
    sm_count: 132
    backend: cpu
    tasks:
      - {key: "b08f4d43aa13f181", node: "affine", time: 373ns}
    replays:
      - {key: "ada9ebbf164e964d", rewrites: [fuse, unroll, copies, batch, mix, chain, early, cache], time: 3.34us}
