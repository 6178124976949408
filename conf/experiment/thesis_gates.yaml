# @package _global_
# Blind gates against gates that see memory on 1-2-AX, at the best rate of each in `gate_rates`.
defaults:
  - override /task: one_two_ax
  - override /model: ig

about:
  title: "The thesis's conjecture: gates that see memory"
  order: 11.5
  quick: [seed=0, seeds=6]
seed: 9001
seeds: 50
protocol:
  test_size: 300
  levels:
    pairs: [4, 16]

hydra:
  sweeper:
    params:
      model.gates_see_memory: false,true
      model.gate_lr: 0.001,0.1
