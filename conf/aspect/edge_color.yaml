_target_: diagram_probe.data_gen.edge_aspects.EdgeColor
name: edge_color
question: What color is the edge between node A and node B?
labels: [red, green, yellow, blue, brown, orange, pink, purple]
aliases:
  purple: [violet]
