# @package _global_
# Run the jobs on Ray: on the cluster at RAY_ADDRESS, or on one that is running here, or else on a new local one.
defaults:
  - override /hydra/launcher: ray

hydra:
  launcher:
    ray:
      remote:
        num_cpus: 1  # The number of cores that each job gets.
        max_retries: 2  # The number of times that Ray runs a job again if its worker dies.
