# @package _global_
# A recurrent network of leaky firing-rate units, without gates. Noise and Dale's law are optional.
model:
  _target_: wmlab.models.networks.model.RateModel
train:
  clip: 1.0  # its rates have no bound, so neither has its gradient
