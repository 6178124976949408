# @package _global_
# Which learners take up two new rules of card sorting, after 1,152,000 trials with three rules?
defaults:
  - override /task: wcst

seed: 9001
seeds: 30
task:
  block: 30
model:
  atrs: 5
protocol:
  rounds: null
  max_trials: 20000
  practice: 1152000
  test_on:
    rules: 5

hydra:
  sweeper:
    params:
      model: actor_critic,ntl,ntl_belief,ideal
      model.test_lr: 0,0.01
