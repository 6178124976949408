# @package _global_
# Run several jobs in parallel on this machine.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    batch_size: 1  # The number of jobs that a worker process is handed at a time.
