# @package _global_
# Which of the three stripe models pass the four tests of generalization? This is figure 3 of Jovanovich's thesis.
defaults:
  - override /task: sentence

about:
  title: "Stripe models on new sentences (Jovanovich, figure 3)"
  order: 7
  quick: [seed=0, seeds=30]
seed: 9001
seeds: 100

hydra:
  sweeper:
    params:
      model: ig,igog,igog_aa
      protocol: standard,anticorrelation,combinatorial,novel_filler
