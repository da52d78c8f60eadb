_target_: diagram_probe.data_gen.global_aspects.EdgeCount
name: edge_count
question: How many edges are in the graph?
labels: ["1", "2", "3", "4", "5"]
aliases:
  "1": [one]
  "2": [two]
  "3": [three]
  "4": [four]
  "5": [five]
