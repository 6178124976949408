# @package _global_
# Run the jobs as a Slurm job array. A job that reaches its time limit is requeued, and resumes from its checkpoint.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    cpus_per_task: 4  # The number of cores that each job gets.
    mem_gb: 4  # The memory that each job gets, in gigabytes.
    timeout_min: 240  # The time limit of each job, in minutes.
    signal_delay_s: 60  # How many seconds before its time limit a job is told to stop.
    max_num_timeout: 20  # The number of times that a job may be requeued after reaching its time limit.
