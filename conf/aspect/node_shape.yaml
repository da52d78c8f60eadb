_target_: diagram_probe.data_gen.aspects.nodes.NodeShape
name: node_shape
question: What shape is node ${diagram.targets[0]}?
labels: null # circle, square, pentagon and so on, one for each node
choices:
  septagon: septagon (heptagon) # without the usual name, SmolVLM often answers "octagon"
aliases:
  circle: [circular]
  pentagon: [pentagonal]
  hexagon: [hexagonal]
  septagon: [heptagon, heptagonal, septagonal]
  octagon: [octagonal]
