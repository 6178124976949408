# @package _global_
# The 1-2-AX task: respond yes to the pair AX if the last digit was 1, and to BY if it was 2.
defaults:
  - _self_
  - /model: rnn
  - /protocol: load_probe

task:
  _target_: wmlab.tasks.sequences.one_two_ax.OneTwoAx
model:  # for model=ig
  stripes: 2
  gate_lr: 0.03
  discount: 0.9
train:
  stop_below: 0.02
protocol:
  levels:
    pairs: [2, 4, 8, 16, 32]
