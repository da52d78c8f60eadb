# @package _global_
# Two aspects on SmolVLM-256M, sized for two CPU cores and a few minutes.
defaults:
  - override /layout: a_bottom_right

paper_measures: false
data:
  per_class: 25
  layouts: 1

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      aspect: node_color,edge_style
