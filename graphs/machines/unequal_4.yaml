# Four unlike cards on one socket.
heddle_machine: 1
devices:
  - {name: large, memory: 80GiB, speed: 1, numa: 0, host_bandwidth: 50GB/s}
  - {name: medium, memory: 40GiB, speed: 0.5, numa: 0, host_bandwidth: 25GB/s}
  - {name: small, memory: 24GiB, speed: 0.25, numa: 0, host_bandwidth: 25GB/s}
  - {name: tiny, memory: 8GiB, speed: 0.1, numa: 0, host_bandwidth: 12GB/s}
links:
  - {between: [0, 1, 2, 3], kind: PHB, bandwidth: 11GB/s}
  - {between: [0, 1, 2], kind: PHB}
