# @package _global_
# Which learning rate is best for blind gates, and which for gates that see memory?
# Its seed differs from that of `thesis_gates`, so the rates are chosen and judged on different members.
defaults:
  - override /task: one_two_ax
  - override /model: ig

seed: 9000
seeds: 20
protocol:
  test_size: 100
  levels:
    pairs: []

hydra:
  sweeper:
    params:
      model.gates_see_memory: false,true
      model.gate_lr: 0.0003,0.001,0.003,0.01,0.03,0.1,0.2,0.4
