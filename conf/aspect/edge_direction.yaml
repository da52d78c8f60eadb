_target_: diagram_probe.data_gen.aspects.edges.EdgeDirection
name: edge_direction
question: What is the direction of the edge between node ${diagram.targets[0]} and node ${diagram.targets[1]}?
labels: [forward, backward]
choices:
  forward: forward (from ${diagram.targets[0]} to ${diagram.targets[1]})
  backward: backward (from ${diagram.targets[1]} to ${diagram.targets[0]})
aliases:
  forward:
    - forwards
    - ${diagram.targets[0]} to ${diagram.targets[1]}
    - ${diagram.targets[0]} to node ${diagram.targets[1]}
  backward:
    - backwards
    - ${diagram.targets[1]} to ${diagram.targets[0]}
    - ${diagram.targets[1]} to node ${diagram.targets[0]}
