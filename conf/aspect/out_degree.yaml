_target_: diagram_probe.data_gen.node_aspects.OutDegree
name: out_degree
question: What is the out-degree of node A?
labels: ["0", "1", "2", "3", "4"]
aliases:
  "0": [zero]
  "1": [one]
  "2": [two]
  "3": [three]
  "4": [four]
