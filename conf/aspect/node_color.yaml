_target_: diagram_probe.data_gen.node_aspects.NodeColor
name: node_color
question: What color is node A?
labels: [red, green, yellow, blue, brown, orange, pink, purple]
aliases:
  purple: [violet]
