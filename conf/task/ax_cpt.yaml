# @package _global_
# The AX continuous performance test: respond yes to the probe X only if the cue before it was A.
defaults:
  - _self_
  - /model: rnn
  - /protocol: load_probe

task:
  _target_: wmlab.tasks.sequences.ax_cpt.AxCpt
model:  # for model=ig
  stripes: 2
  gate_lr: 0.03
  discount: 0.9
train:
  stop_below: 0.02
protocol:
  distractors: [0, 3, 6, 12, 24, 48, 96]
