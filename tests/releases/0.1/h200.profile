heddle_profile: 1
devices:
  - name: "NVIDIA H200"
    sm_count: 132
    backend: cuda
    tasks:
      - {key: "b08f4d43aa13f181", node: "affine", time: 730ns}
    replays:
      - {key: "8e0212a9aace0a9d", rewrites: [fuse, unroll, copies, batch, mix, chain, early, cache], time: 7.544us}
