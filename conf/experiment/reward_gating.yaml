# @package _global_
# Can networks learn card sorting from reward as well as n-task learning and the ideal observer play it?
defaults:
  - override /task: wcst

seed: 9001
seeds: 30
task:
  block: 30
protocol:
  rounds: null
  max_trials: 20000

hydra:
  sweeper:
    params:
      model: actor_critic,ntl,ntl_belief,ideal
      gating: sub,mult
      task.validity: 1,0.8
