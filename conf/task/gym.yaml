# @package _global_
# Earn reward in any Gymnasium environment that has discrete actions.
defaults:
  - _self_
  - /model: ntl
  - /protocol: episodes

task:
  _target_: wmlab.tasks.environments.gym_task.GymTask
model:
  atrs: 1
  lr: 0.1
