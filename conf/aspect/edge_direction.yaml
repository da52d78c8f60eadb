_target_: diagram_probe.data_gen.edge_aspects.EdgeDirection
name: edge_direction
question: What is the direction of the edge between node A and node B?
labels: [forward, backward]
choices:
  forward: forward (from A to B)
  backward: backward (from B to A)
aliases:
  forward: [forwards, a to b, a to node b]
  backward: [backwards, b to a, b to node a]
