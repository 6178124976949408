# @package _global_
# How well does n-task learning sort cards when the feedback is sometimes false?
defaults:
  - override /task: wcst

seed: 9001
task:
  block: 30
protocol:
  rounds: null
  max_trials: 20000

hydra:
  sweeper:
    params:
      model: ntl,ntl_belief,ideal
      task.validity: 1,0.95,0.9,0.8,0.7
