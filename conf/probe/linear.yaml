# A linear probe that has to find the target. The paper's shared probe, for `paper_*`, is a converged logistic regression.
_target_: diagram_probe.probing.recipes.LinearRecipe
name: linear
l2: null # null: chosen on left-out diagrams
