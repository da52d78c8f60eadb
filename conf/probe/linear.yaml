# A converged L2 logistic regression.
_target_: diagram_probe.probing.recipes.LinearRecipe
name: linear
l2: null # null: chosen on validation diagrams
