# @package _global_
# Can n-task learning solve tasks in which the reward comes only after several steps?
defaults:
  - override /task: gym

seed: 9001
seeds: 10
task:
  options:
    is_slippery: false

hydra:
  sweeper:
    params:
      task.env: CliffWalking-v1,FrozenLake-v1
