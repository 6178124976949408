# @package _global_
# Does ignoring cost more than updating, and more so for the subLSTM? Each member stops at the same validation error.
#
# The outcome is the interaction in mean absolute error, at the first of the two stopping errors. The second shows
# whether it lasts with more training. The errors count as matched if the 95% interval of their ratio is within 5% of 1.
defaults:
  - override /task: ignore_update

seed: 9001
seeds: 30
train:
  epochs: 1000
  epoch_size: 250  # short, so that the faster learner does not overshoot
  validation_size: 1000
protocol:
  learned_below: 0.25  # the task's own criterion would leave members out for having a large cost
  test_size: 8000
  record_trials: false

hydra:
  sweeper:
    params:
      train.stop_below: 0.1,0.02  # about 20°, which is people's error with two colours, and about 7°
      gating: sub,mult
