# @package _global_
# Whether an LSTM that learned the task rlwm from reward avoids the keys that were wrong before, as `wm_habit` does.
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
