# @package _global_
# Recall of the first of 26 values, learned directly or through a curriculum of shorter trials.
defaults:
  - override /task: orient_recall

about:
  title: "Recall over 25 distractors, with and without a curriculum"
  quick: [seed=0, seeds=6]
seed: 8001
seeds: 30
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
