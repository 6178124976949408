# @package _global_
# Does a network that learns as it plays sort cards as well as n-task learning does?
defaults:
  - override /task: wcst

about:
  title: "Card sorting: recurrent networks and n-task learning"
  order: 13
  quick: [seed=0, seeds=4]
seed: 9001
seeds: 30

hydra:
  sweeper:
    params:
      model: ntl,rnn
      gating: sub,mult
