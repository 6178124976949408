# @package _global_
# LSTMs and subLSTMs that learn card sorting from reward, beside n-task learning and the ideal observer.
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
