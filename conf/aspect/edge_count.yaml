_target_: diagram_probe.data_gen.aspects.counts.EdgeCount
name: edge_count
question: How many edges are in the graph?
labels: null # 1 to the number of nodes
aliases:
  "1": [one]
  "2": [two]
  "3": [three]
  "4": [four]
  "5": [five]
  "6": [six]
  "7": [seven]
  "8": [eight]
  "9": [nine]
  "10": [ten]
  "11": [eleven]
  "12": [twelve]
  "13": [thirteen]
  "14": [fourteen]
  "15": [fifteen]
