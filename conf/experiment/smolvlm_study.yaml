# @package _global_
# All 11 aspects on SmolVLM-256M, at a size that a CPU can finish.
data:
  per_class: 40
  layouts: 2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      aspect: glob(*)
