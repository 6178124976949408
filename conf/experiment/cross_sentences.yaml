# @package _global_
# Do the subLSTM and the LSTM generalize to new sentences, as the stripe models do?
defaults:
  - override /task: sentence

about:
  title: "Sentences: recurrent networks and stripe models"
  order: 12
  quick: [seed=0, seeds=4]
seed: 9001
seeds: 30

hydra:
  sweeper:
    params:
      model: ig,igog,igog_aa,rnn
      gating: sub,mult
      protocol: standard,anticorrelation,combinatorial,novel_filler
