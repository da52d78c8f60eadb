_target_: diagram_probe.data_gen.aspects.nodes.OutDegree
name: out_degree
question: What is the out-degree of node ${diagram.targets[0]}?
labels: null # 0 to one less than the number of nodes
aliases:
  "0": [zero]
  "1": [one]
  "2": [two]
  "3": [three]
  "4": [four]
  "5": [five]
