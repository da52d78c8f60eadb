_target_: has_cycle.HasCycle
name: cycle
question: Is there a directed cycle in the graph?
labels: ["yes", "no"] # quoted, or YAML reads them as booleans
