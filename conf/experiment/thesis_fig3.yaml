# @package _global_
# Three stripe models under four protocols.
defaults:
  - override /task: sentence

about:
  title: "Thesis fig. 3: generalization"
  order: 7
  quick: [seed=0, seeds=30]
seed: 9001
seeds: 100

hydra:
  sweeper:
    params:
      model: ig,igog,igog_aa
      protocol: standard,anticorrelation,combinatorial,novel_filler
