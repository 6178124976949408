# @package _global_
# Can n-task learning keep up when card sorting has 2, 3, 4 and then 2 rules?
defaults:
  - override /task: wcst

seed: 9001
task:
  block: 30
  schedule: [2, 3, 4, 2]
model:
  atrs: 5
protocol:
  rounds: null
  max_trials: 32000

hydra:
  sweeper:
    params:
      model: ntl,ntl_belief,ideal
