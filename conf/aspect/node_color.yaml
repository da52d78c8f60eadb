_target_: diagram_probe.data_gen.aspects.nodes.NodeColor
name: node_color
question: What color is node ${diagram.targets[0]}?
labels: null # the palette's colours
aliases:
  purple: [violet]
