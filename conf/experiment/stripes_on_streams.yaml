# @package _global_
# Can stripes learn AX-CPT and 1-2-AX from reward alone? An LSTM that is told the right answers runs beside them.
seed: 9001
seeds: 10

hydra:
  sweeper:
    params:
      task: ax_cpt,one_two_ax
      model: ig,rnn
      model.gates_see_memory: false,true
