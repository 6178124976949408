# @package _global_
# A recurrent network of firing-rate units with short-term synaptic plasticity (Masse et al. 2019).
model:
  _target_: wmlab.models.networks.model.PlasticModel
train:
  clip: 1.0  # its rates have no bound, so neither has its gradient
