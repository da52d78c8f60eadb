# The first target, node A, at the middle of the left side in every test layout.
_target_: diagram_probe.data_gen.layouts.PinnedLayout
name: a_left
options: {x: 0.15, y: 0.5}
