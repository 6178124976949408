# @package _global_
# A gated recurrent network that learns from reward, by advantage actor-critic.
defaults:
  - /gating: mult
  - _self_

model:
  _target_: wmlab.models.networks.reward.model.ActorCritic
train:
  epochs: 30
  epoch_size: 640
  batch_size: 32
  lr: 0.01
