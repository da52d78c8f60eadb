# @package _global_
# The paper's four models on all 11 aspects, at the paper's size. It needs a GPU.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: qwen3,qwen2_5,llava,gemma3
      aspect: glob(*)
