_target_: diagram_probe.data_gen.aspects.edges.MultiHopPath
name: multi_hop_path
question: Is there a path from node ${diagram.targets[0]} to node ${diagram.targets[1]}?
labels: [exist, not exist]
aliases:
  exist: ["yes", exists, there is a path]
  not exist: ["no", does not exist, there is no, there is not, no connection]
