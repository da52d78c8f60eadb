# @package _global_
# The line above lets this file set keys outside `aspect`.
aspect:
  _target_: true_node_count.TrueNodeCount
  name: true_node_count
  question: How many nodes are in the graph?
  aliases:
    "3": [three]
    "4": [four]
    "5": [five]
    "6": [six]
diagram:
  nodes: 6 # the places in a layout, of which a diagram fills some
