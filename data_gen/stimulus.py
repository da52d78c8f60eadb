"""What a researcher can vary about the diagrams."""

import math
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

from ..errors import UsageError
from .palette import read_palette
from .style import COLORS, HEAD_LENGTH, HEAD_WIDTH, LINE_WIDTH, RGB, SHAPES

NODE_COUNTS = range(4, 7)
USUAL_LETTERS = "ABCDEF"  # what the nodes read unless the targets are changed
_OTHER_LETTERS = "CDEFGHKLNSTU"  # P and R are left out for looking like B
_LINE_SCALES = (0.25, 3)  # a wider line would touch the nodes that it passes
_ARROW_SCALES = (0.5, 4)
_MIN_HEAD_TO_LINE = 1.5


@dataclass(frozen=True)
class Stimulus:
    """The config's `diagram` and `render` settings.

    Attributes:
        targets: The two capital letters that take the places of A and B.
        nodes: How many nodes a diagram has, from 4 to 6.
        edges: How many edges it has; None leaves that to the aspect.
        independent: Whether each colour, shape and style is drawn without regard to the others, as in the paper.
        palette: Built-in colour names, CSS names or `name:#rrggbb`; None is the eight built-in colours.
        line_scale: The width of the edges, as a multiple of the usual.
        arrow_scale: The size of the arrowheads, likewise.
    """

    targets: tuple[str, ...] = ("A", "B")
    nodes: int = 5
    edges: int | None = None
    palette: tuple[str, ...] | None = None
    line_scale: float = 1.0
    arrow_scale: float = 1.0
    independent: bool = False

    def __post_init__(self) -> None:
        self._freeze("diagram", "targets")
        if self.palette is not None:
            self._freeze("render", "palette")
        self._check_diagram()
        self._check_render()

    @cached_property
    def colors(self) -> dict[str, RGB]:
        """The palette, by name."""
        return dict(COLORS) if self.palette is None else read_palette(self.palette)

    @property
    def shapes(self) -> tuple[str, ...]:
        """One shape for each node."""
        return tuple(SHAPES)[: self.nodes]

    @cached_property
    def alphabet(self) -> tuple[str, ...]:
        """Every letter that a node may read. In a test diagram, node i reads the i-th."""
        return (*self.targets, *(letter for letter in _OTHER_LETTERS if letter not in self.targets))

    @property
    def max_edges(self) -> int:
        """The number of pairs of nodes."""
        return math.comb(self.nodes, 2)

    @property
    def line_width(self) -> float:
        """The width of an edge, as a fraction of the image's side."""
        return LINE_WIDTH * self.line_scale

    @property
    def head(self) -> tuple[float, float]:
        """An arrowhead's length and width where there is room. It widens as much as a wide line does."""
        return HEAD_LENGTH * self.arrow_scale, HEAD_WIDTH * self.arrow_scale + max(self.line_width - LINE_WIDTH, 0)

    def _freeze(self, group: str, key: str) -> None:
        value = getattr(self, key)
        if not isinstance(value, list | tuple):
            raise UsageError(f"{group}.{key} must be a list, got {value!r}")
        object.__setattr__(self, key, tuple(value))

    def _check_diagram(self) -> None:
        capitals = all(letter in tuple(ascii_uppercase) for letter in self.targets)
        if not capitals or not len(self.targets) == len(set(self.targets)) == 2:
            raise UsageError(f"diagram.targets must be two different capital letters, got {list(self.targets)}")
        if type(self.nodes) is not int or self.nodes not in NODE_COUNTS:
            raise UsageError(f"diagram.nodes must be from {NODE_COUNTS[0]} to {NODE_COUNTS[-1]}, got {self.nodes!r}")
        if self.edges is not None and (type(self.edges) is not int or not 1 <= self.edges <= self.max_edges):
            limits = f"from 1 to {self.max_edges} for {self.nodes} nodes"
            raise UsageError(f"diagram.edges must be {limits}, got {self.edges!r}")

    def _check_render(self) -> None:
        if len(self.colors) < self.nodes:
            raise UsageError(f"render.palette needs a colour for each of {self.nodes} nodes, got {list(self.colors)}")
        for key, (low, high) in (("line_scale", _LINE_SCALES), ("arrow_scale", _ARROW_SCALES)):
            value = getattr(self, key)
            if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
                raise UsageError(f"render.{key} must be from {low} to {high}, got {value!r}")
            object.__setattr__(self, key, float(value))  # so that 2 and 2.0 give one key
        if self.head[1] < _MIN_HEAD_TO_LINE * self.line_width:
            scales = f"render.arrow_scale={self.arrow_scale} with render.line_scale={self.line_scale}"
            raise UsageError(f"{scales} gives arrowheads that hardly stand out from their lines")


DEFAULT_STIMULUS = Stimulus()
