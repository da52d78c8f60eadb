_target_: diagram_probe.data_gen.edge_aspects.EdgeStyle
name: edge_style
question: What style is the edge between node A and node B?
labels: [solid, dashed]
aliases:
  solid: [continuous]
  dashed: [dotted, dash, dashes]
