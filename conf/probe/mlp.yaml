# One hidden layer, on a single position.
_target_: diagram_probe.probing.mlp.MlpRecipe
name: mlp
hidden: 64
