# @package _global_
# Does the subLSTM generalize better than the LSTM on recall? This is figure 2 of Montero et al.
defaults:
  - override /task: orient_recall

about:
  title: "Recall (Montero et al., figure 2)"
  order: 1
  quick: [seed=0, seeds=10]
seed: 9001
seeds: 30

hydra:
  sweeper:
    params:
      gating: sub,mult
