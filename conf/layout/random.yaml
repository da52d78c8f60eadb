# New positions for every diagram, so results are pooled by region.
_target_: diagram_probe.data_gen.layouts.RandomLayout
name: random
