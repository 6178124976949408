# @package _global_
# Any supervised task from the NeuroGym library, which is an optional install.
defaults:
  - _self_
  - /model: rnn
  - /protocol: load_probe

task:
  _target_: wmlab.tasks.sequences.neurogym_task.NeuroGymTask
model:
  chrono: true
train:
  epochs: 50
  stop_below: 0.1
