# @package _global_
# Does subtractive gating help role-filler generalization?
defaults:
  - override /task: sentence

about:
  title: "Recurrent networks beside stripe gating"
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
