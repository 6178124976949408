# @package _global_
# Does an LSTM that learned from reward avoid the keys that were wrong before, as people do?
defaults:
  - override /task: rlwm

seed: 9001
seeds: 30
protocol:
  episodes: 500

hydra:
  sweeper:
    params:
      model: actor_critic,wm_habit
