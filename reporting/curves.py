"""The layer axis."""


def layer_ticks(layers: list[int]) -> list[int]:
    """At most seven round layer numbers, to label an axis."""
    step = next((step for step in (1, 2, 5, 10) if layers[-1] - layers[0] < 7 * step), 20)
    return [layer for layer in layers if layer % step == 0] or layers[:1]
