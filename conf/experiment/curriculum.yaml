# @package _global_
# Does a curriculum of shorter trials help a network learn to recall the first of 26 values?
defaults:
  - override /task: orient_recall

seed: 9001
seeds: 20
task:
  cue: first
  distractors: 25
train:
  stop_below: 0.005
protocol:
  distractors: []
  strengths: []
  updates: []

hydra:
  sweeper:
    params:
      gating: sub,mult
      protocol.curriculum.distractors: "[25],[4,9,14,19,25]"
