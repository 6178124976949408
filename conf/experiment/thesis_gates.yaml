# @package _global_
# Do gates learn 1-2-AX with fewer errors if they see memory? The two learning rates come from `gate_rates`.
defaults:
  - override /task: one_two_ax
  - override /model: ig

about:
  title: "1-2-AX: gates that see memory (a conjecture of Jovanovich)"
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
