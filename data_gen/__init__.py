"""Synthetic diagrams: their data, layouts, samplers and drawing. Nothing here needs torch or Hydra."""

from .aspects.aspect import Aspect
from .aspects.question import Question
from .aspects.scene import Scene
from .dataset import Dataset, Sample
from .diagram import Diagram, Edge, Node
from .images import letterbox
from .layouts import Layout
from .regions import REGIONS
from .splits import evaluation_set, train_set
from .stimulus import Stimulus

VERSION = 3
"""Part of every result's key. Raise it with any change to what is sampled or how it is drawn."""

__all__ = [
    "REGIONS",
    "VERSION",
    "Aspect",
    "Dataset",
    "Diagram",
    "Edge",
    "Layout",
    "Node",
    "Question",
    "Sample",
    "Scene",
    "Stimulus",
    "evaluation_set",
    "letterbox",
    "train_set",
]
