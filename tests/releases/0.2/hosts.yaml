# Hosts that are alike, with more than 32 devices in all.
heddle_machine: 1
hosts: 17
devices: [{}, {}]
links: [{between: [0, 1], kind: NV12}]
