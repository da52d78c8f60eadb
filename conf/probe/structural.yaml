# Reads from the states at any two nodes, whatever their letters, whether and which way they are joined.
_target_: diagram_probe.probing.structural.StructuralRecipe
name: structural
