# Random positions, drawn once for each test layout.
_target_: diagram_probe.data_gen.layouts.Layout
name: fixed
