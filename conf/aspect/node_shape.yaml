_target_: diagram_probe.data_gen.node_aspects.NodeShape
name: node_shape
question: What shape is node A?
labels: [circle, square, pentagon, hexagon, septagon]
aliases:
  circle: [circular]
  pentagon: [pentagonal]
  hexagon: [hexagonal]
  septagon: [heptagon, heptagonal, septagonal]
