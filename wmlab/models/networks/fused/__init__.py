"""The fused backend, which trains on the CPU with Numba kernels around a compiled cell.

`tracing` turns a cell's `step` and its derivative into a list of the `operations`, by way of `decompositions` and
`graphs`. `sweeps` orders that list, and `compiler` turns it into machine code.

`forward` and `backward` call that code at each step, on the arrays of a `workspace`. `kernels` joins them with the
`loss` and the `optimizer`, and `engine` spreads the kernels over threads. `loss_compiler` compiles a user's loss, by
way of `scalar_graphs`. A loss that Python must compute takes the kernels of `given_derivatives`.
"""
