heddle_profile: 1
devices:
- name: "cpu"
  sm_count: 132
  backend: cpu
  tasks:
  - {key: "b08f4d43aa13f181", node: "affine", time: 913ns}
  replays:
  - {key: "8e0212a9aace0a9d", rewrites: [unroll, copies, batch, mix, chain, early, cache, merge, drop, pack, coarsen, bands, flags], time: 3.605us}
