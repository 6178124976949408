# @package _global_
# Several tasks for one network. An extra input tells the network which task to do.
defaults:
  - _self_
  - /model: rnn
  - /protocol: several_tasks

task:
  _target_: wmlab.tasks.sequences.multi.MultiTask
  tasks: [n_back, ax_cpt, continuous_report]
model:
  hidden: 48
  forget_bias: 2
train:
  lr: 0.01
  epochs: 60
  epoch_size: 3000
  batch_size: 60
