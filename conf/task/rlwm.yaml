# @package _global_
# Learn from reward which of three keys goes with each picture, in blocks of 2 to 6 pictures.
defaults:
  - /model: rlwm
  - /protocol: blocks
  - _self_

task:
  _target_: wmlab.tasks.environments.key_learning.KeyLearning
train:  # for model=actor_critic, which takes long to tie a key to each picture
  epochs: 240
