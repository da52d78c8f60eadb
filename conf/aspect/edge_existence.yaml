_target_: diagram_probe.data_gen.aspects.edges.EdgeExistence
name: edge_existence
question: Does an edge exist between node ${diagram.targets[0]} and node ${diagram.targets[1]}?
labels: [exist, not exist]
choices: # with the bare labels, SmolVLM splits its answer between "Yes", "Exist" and "Not exist"
  exist: yes (exist)
  not exist: no (not exist)
aliases:
  exist: ["yes", exists, there is an edge]
  not exist: ["no", does not exist, there is no, there is not, no connection]
