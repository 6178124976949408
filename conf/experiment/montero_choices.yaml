# @package _global_
# Does the effect of gating on recall depend on six choices of method, some of which Montero et al. do not state?
defaults:
  - override /task: orient_recall

about:
  title: "Recall: six choices of method"
  order: 5
  quick: [seed=0, seeds=6, train.epochs=400, train.optimizer=adam, train.stop_below=0.003]
  # With momentum 0.9, RMSprop's steps are ten times its rate, so these two are equally large.
  rates: {adam: 0.01, rmsprop: 0.001}
seed: 9001
seeds: 30
train:
  optimizer: adam
  lr: ${about.rates.${train.optimizer}}
  validation_size: 200
protocol:
  distractors: [99]
  strengths: [5]
  updates: []

hydra:
  sweeper:
    params:
      gating: sub,mult
      gating.init: hidden,fan_in
      model.forget_bias: 0,1
      train.optimizer: adam,rmsprop
      task.cue: anywhere,first
      train.stop_below: null,0.003
      protocol.train_on.distractors: "[19],[3,7,11,15,19]"
