# @package _global_
# Does the subLSTM generalize better than the LSTM on addition? This is figure 3 of Montero et al.
defaults:
  - override /task: orient_add

about:
  title: "Addition (Montero et al., figure 3)"
  order: 2
  quick: [seed=0, seeds=4, train.epochs=80, protocol.test_size=500]
seed: 9001
seeds: 30

hydra:
  sweeper:
    params:
      gating: sub,mult
