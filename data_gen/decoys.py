"""Decoys: the nodes that a question could have named in place of its target."""

from dataclasses import replace
from itertools import product

import numpy as np

from .aspects.aspect import Aspect
from .aspects.question import Question
from .dataset import Dataset, DrawnSample, Sample

NO_LABEL = -1
"""The class of a decoy that has none of the labels, such as a pair of nodes with no edge to have a colour."""


class Decoys:
    """For each name in the question and each node that it does not name: every sample with their two letters swapped.

    So the decoys of an edge share one end with it.

    Attributes:
        samples: `samples[name][decoy][image]`. A diagram that lacks so many nodes stands for itself.
        classes: Their labels' indexes, or `NO_LABEL`, on the same three axes.
    """

    def __init__(self, aspect: Aspect, data: Dataset) -> None:
        names, numbers = aspect.target_nodes, {label: number for number, label in enumerate(aspect.labels)}
        count = max(aspect.stimulus.nodes - len(names), 1)
        self.samples: list[list[list[Sample]]] = [[list(data) for _ in range(count)] for _ in names]
        self.classes = np.full((len(names), count, len(data)), NO_LABEL)
        for image, sample in enumerate(data):
            assert isinstance(sample, DrawnSample)
            others = [index for index, node in enumerate(sample.diagram.nodes) if node.name not in names]
            targets = aspect.find_targets(sample.diagram) or ()
            for (name, target), (decoy, other) in product(enumerate(targets), enumerate(others)):
                swapped = self.samples[name][decoy][image] = _swapped(aspect, sample, target, other)
                self.classes[name, decoy, image] = numbers.get(swapped.label or "", NO_LABEL)


def _swapped(aspect: Aspect, sample: DrawnSample, first: int, second: int) -> DrawnSample:
    nodes = list(sample.diagram.nodes)
    nodes[first], nodes[second] = (
        replace(nodes[first], name=nodes[second].name),
        replace(nodes[second], name=nodes[first].name),
    )
    diagram = replace(sample.diagram, nodes=tuple(nodes))
    return replace(sample, diagram=diagram, label=aspect.label_of(diagram))


def decoys_of(question: Question, data: Dataset) -> Decoys | None:
    """Those of labelled samples, if there are any and their labels can be read."""
    if isinstance(question, Aspect) and question.has_target and question.reads_labels:
        return Decoys(question, data)
    return None
