_target_: diagram_probe.data_gen.aspects.edges.EdgeColor
name: edge_color
question: What color is the edge between node ${diagram.targets[0]} and node ${diagram.targets[1]}?
labels: null # the palette's colours
aliases:
  purple: [violet]
