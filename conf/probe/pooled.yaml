# A linear probe on the mean states at known places: the target node, or the edge's middle, its ends and both nodes.
_target_: diagram_probe.probing.pooled.PooledRecipe
name: pooled
