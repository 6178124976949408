# @package _global_
# Do subLSTMs resemble each other more than they resemble LSTMs? Run `wmlab inspect --members 30` on its folder.
defaults:
  - override /task: orient_recall

seed: 9001
seeds: 30
protocol:
  distractors: []
  strengths: []
  updates: []

hydra:
  sweeper:
    params:
      gating: sub,mult
