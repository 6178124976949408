# @package _global_
# The online LSTM baseline beside n-task learning.
defaults:
  - override /task: wcst

about:
  title: "Recurrent networks beside n-task learning"
  order: 13
  quick: [seed=0, seeds=4]
seed: 9001
seeds: 30

hydra:
  sweeper:
    params:
      model: ntl,rnn
      gating: sub,mult
