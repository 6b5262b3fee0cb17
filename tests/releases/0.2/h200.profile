heddle_profile: 1
devices:
- name: "NVIDIA H200"
  sm_count: 132
  backend: cuda
  tasks:
  - {key: "b08f4d43aa13f181", node: "affine", time: 743ns}
  replays:
  - {key: "8e0212a9aace0a9d", rewrites: [fuse, unroll, batch, mix, chain, early, cache, merge, drop, pack, coarsen, bands, flags], time: 6.61us}
