# @package _global_
# Two aspects on SmolVLM-256M, sized for two CPU cores and ten minutes.
defaults:
  - override /layout: a_bottom_right

data:
  per_class: 25
  layouts: 1

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      aspect: node_color,edge_style
