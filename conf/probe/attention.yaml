# Learnt queries pool all patches.
_target_: diagram_probe.probing.recipes.AttentionRecipe
name: attention
heads: 8
