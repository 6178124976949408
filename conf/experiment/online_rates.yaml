# @package _global_
# Would another learning rate help the LSTM that learns card sorting as it plays? `cross_cards` uses 0.01.
defaults:
  - override /task: wcst
  - override /model: rnn

seed: 9001
seeds: 6

hydra:
  sweeper:
    params:
      train.lr: 0.003,0.03,0.1
