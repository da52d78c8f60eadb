_target_: diagram_probe.data_gen.aspects.counts.NodeCount
name: node_count
question: How many nodes labeled ${diagram.targets[0]} are in the graph?
labels: null # 1 to the number of nodes
aliases:
  "1": [one]
  "2": [two]
  "3": [three]
  "4": [four]
  "5": [five]
  "6": [six]
