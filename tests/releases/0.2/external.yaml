heddle: 1
inputs: {x: {type: "i32[3]", init: index()}}
outputs: {y: "i32[3]"}
kernels: {add: {args: [in i32 x, out i32 y, i32 amount]}}
nodes: [{name: adder, kernel: add, args: [x, y, 10], threads: 3}]
