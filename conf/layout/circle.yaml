# Nodes evenly spaced on a circle, turned and relettered for each test layout.
_target_: diagram_probe.data_gen.layouts.CircleLayout
name: circle
