# @package _global_
# The Wisconsin Card Sorting Test: sort cards by a hidden rule that changes without warning.
defaults:
  - _self_
  - /model: ntl
  - /protocol: rounds

task:
  _target_: wmlab.tasks.environments.card_sorting.CardSorting
train:
  lr: 0.01
seeds: 100
