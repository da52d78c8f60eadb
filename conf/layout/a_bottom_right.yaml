# The first target, node A, at the bottom right in every test layout.
_target_: diagram_probe.data_gen.layouts.PinnedLayout
name: a_bottom_right
options: {x: 0.8, y: 0.8}
