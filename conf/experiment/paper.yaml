# @package _global_
# The paper as published: its four models, 11 aspects, size, probe recipe and diagrams, with node A placed as in its
# figures. Its measures are the `paper_*` columns and conditions. It needs a GPU.
defaults:
  - override /probe: paper

diagram:
  independent: true
prompt:
  plain_choices: true
  probe_choices: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: qwen3,qwen2_5,llava,gemma3
      aspect: glob(*)
      layout: a_bottom_right,a_left
