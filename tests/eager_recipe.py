from diagram_probe.probing.recipes import LinearRecipe


class EagerRecipe(LinearRecipe):
    """Never says ⊥, so that even on a random model some positions beat chance and get patched."""

    def fit(self, *args, **options):
        probe = super().fit(*args, **options)
        probe.bias[:, -1] = -1e4
        return probe
