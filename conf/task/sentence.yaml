# @package _global_
# Remember which word filled each of three roles in a sentence, and report the word of the role that is queried.
defaults:
  - _self_
  - /model: igog
  - /protocol: standard

task:
  _target_: wmlab.tasks.environments.sentences.SentenceTask
train:
  epochs: 200
  stop_below: 0.05
seeds: 30
