# @package _global_
# Delayed match to sample: say whether a direction of motion matches one that was shown before a delay.
defaults:
  - _self_
  - /model: stsp
  - /protocol: load_probe

task:
  _target_: wmlab.tasks.sequences.delayed_match.DelayedMatch
model:
  step_ms: 25  # so the sample lasts 500 ms, and the last delay 1,000 ms
train:
  epochs: 400
  epoch_size: 500
  batch_size: 50
  lr: 0.003
  stop_below: 0.05
protocol:
  curriculum:
    delay: [0, 5, 10, 20, 30, 40]  # networks that start at the full delay stay at chance
