# @package _global_
# The 20 tasks of Yang et al. (2019) for one network, from the NeuroGym library, which is an optional install.
defaults:
  - _self_
  - /model: rnn
  - /protocol: several_tasks

task:
  _target_: wmlab.tasks.sequences.multi.MultiTask
  channels: shared
  tasks: [go, rtgo, dlygo, anti, rtanti, dlyanti, dm1, dm2, ctxdm1, ctxdm2, multidm,
    dlydm1, dlydm2, ctxdlydm1, ctxdlydm2, multidlydm, dms, dnms, dmc, dnmc]
  go: {task: neurogym, env: yang19.go-v0}
  rtgo: {task: neurogym, env: yang19.rtgo-v0}
  dlygo: {task: neurogym, env: yang19.dlygo-v0}
  anti: {task: neurogym, env: yang19.anti-v0}
  rtanti: {task: neurogym, env: yang19.rtanti-v0}
  dlyanti: {task: neurogym, env: yang19.dlyanti-v0}
  dm1: {task: neurogym, env: yang19.dm1-v0}
  dm2: {task: neurogym, env: yang19.dm2-v0}
  ctxdm1: {task: neurogym, env: yang19.ctxdm1-v0}
  ctxdm2: {task: neurogym, env: yang19.ctxdm2-v0}
  multidm: {task: neurogym, env: yang19.multidm-v0}
  dlydm1: {task: neurogym, env: yang19.dlydm1-v0}
  dlydm2: {task: neurogym, env: yang19.dlydm2-v0}
  ctxdlydm1: {task: neurogym, env: yang19.ctxdlydm1-v0}
  ctxdlydm2: {task: neurogym, env: yang19.ctxdlydm2-v0}
  multidlydm: {task: neurogym, env: yang19.multidlydm-v0}
  dms: {task: neurogym, env: yang19.dms-v0}
  dnms: {task: neurogym, env: yang19.dnms-v0}
  dmc: {task: neurogym, env: yang19.dmc-v0}
  dnmc: {task: neurogym, env: yang19.dnmc-v0}
model:
  hidden: 128
  chrono: true
train:
  epochs: 100
  batch_size: 40
protocol:
  validation_size: 100
  test_size: 500
  learned_below: 0.25  # with 16 directions to choose from, a network that ignores the rule is far above chance
