# @package _global_
# How do six kinds of network cope with harder recall trials, after training to the same validation error?
defaults:
  - override /task: orient_recall

seed: 9001
seeds: 30
train:
  epochs: 3000
  stop_below: 0.001
protocol:
  distractors: [19, 39, 99, 299]
  strengths: [1, 2, 3, 5]
  updates: [1, 2, 3]
  state_noise: [0, 0.03, 0.1, 0.3]
  lesions: [0, 0.05, 0.1, 0.25]

hydra:
  sweeper:
    params:
      model: rnn,rate_rnn,ssm,transformer
      gating: sub,mult,gru
