# Learnt queries pool all patches.
_target_: diagram_probe.probing.attention_pooling.AttentionRecipe
name: attention
heads: 8
