# @package _global_
# The n-back task: say whether each letter is the same as the letter n steps before.
defaults:
  - _self_
  - /model: rnn
  - /protocol: load_probe

task:
  _target_: wmlab.tasks.sequences.n_back.NBack
train:
  stop_below: 0.02
protocol:
  levels:
    steps: [20, 50, 100, 500]
    lures: [0, 0.25, 0.5, 1]
