# @package _global_
# Every instrument on one aspect: the probe ladder, twins, attention knockout and the dose-response curve.
defaults:
  - override /aspect: edge_direction
  - override /probe: ladder

stages: [probe, vqa, intervene, dose, twins, knockout, report]
data:
  layouts: 2
