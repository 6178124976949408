# @package _global_
# Whether an LSTM that learned the task rlwm from reward avoids the keys that were wrong before.
defaults:
  - override /task: rlwm
  - override /model: actor_critic

seed: 7301
seeds: 30
protocol:
  episodes: 500
