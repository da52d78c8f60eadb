_target_: diagram_probe.data_gen.aspects.edges.EdgeStyle
name: edge_style
question: What style is the edge between node ${diagram.targets[0]} and node ${diagram.targets[1]}?
labels: [solid, dashed]
aliases:
  solid: [continuous]
  dashed: [dotted, dash, dashes]
