# As `linear`, but the shared probe follows Table 5 of the paper: AdamW, with batch size and learning rate by Optuna.
_target_: diagram_probe.probing.recipes.PaperRecipe
name: paper
epochs: 1000
trials: 3
