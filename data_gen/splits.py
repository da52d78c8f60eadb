"""Building an aspect's training and evaluation sets."""

from collections.abc import Iterator

from ..errors import UsageError, require_integers
from .aspects.aspect import Aspect
from .aspects.scene import new_scene
from .dataset import Dataset, DrawnSample, Sample
from .layouts import Layout, RandomLayout
from .seeding import generator


def train_set(aspect: Aspect, *, per_class: int, seed: int, size: int) -> Dataset:
    """`per_class` diagrams of each label in random layouts, then as many ⊥ diagrams again.

    Labelled sample i has the label `aspect.labels[i % K]`. `size` is the images' side in pixels.
    """
    layout = RandomLayout(name="random", stimulus=aspect.stimulus)
    return Dataset(
        sample
        for split in ("train", "absent")
        for sample in _samples(aspect, split, layout, 0, per_class=per_class, seed=seed, size=size)
    )


def evaluation_set(aspect: Aspect, layout: Layout, subset: int, *, per_class: int, seed: int, size: int) -> Dataset:
    """`per_class` diagrams of each label in test layout number `subset`, ordered as in `train_set`."""
    return Dataset(_samples(aspect, "test", layout, subset, per_class=per_class, seed=seed, size=size))


def _samples(
    aspect: Aspect, split: str, layout: Layout, subset: int, *, per_class: int, seed: int, size: int
) -> Iterator[Sample]:
    require_integers(per_class=per_class, size=size)
    require_integers(subset=subset, seed=seed, minimum=0)
    training = split != "test"
    key = (seed, aspect.name, split, layout.name, subset)
    fixed = layout.place(generator(seed, "layout", layout.name, subset)) if layout.is_fixed else None

    for number in range(per_class * len(aspect.labels)):
        index, position = divmod(number, len(aspect.labels))
        rng = generator(*key, number)
        # The positions are final before the label is read: rejecting them later would leak it.
        positions = layout.place(rng) if fixed is None else fixed
        if positions.shape != (aspect.stimulus.nodes, 2):
            wanted = f"an (x, y) row for each of aspect {aspect.name}'s {aspect.stimulus.nodes} nodes"
            raise UsageError(f"layout {layout.name} must give {wanted}, got the shape {positions.shape}")
        scene = new_scene(
            aspect.stimulus,
            positions,
            rng,
            keep=aspect.target_nodes,
            shared_rng=generator(*key, "shared", index) if training else rng,
            index=index,
            training=training,
            pins_a=layout.pins_a,
        )
        label, absent = aspect.labels[position], split == "absent"
        yield DrawnSample(
            diagram=aspect.draw(label, scene, absent=absent),
            label=None if absent else label,
            layout=subset if layout.is_fixed else None,
            size=size,
            target_nodes=aspect.target_nodes,
            target_edge=aspect.target_edge,
            stimulus=aspect.stimulus,
        )
