"""How large an arrowhead is drawn."""

import cmath
import math

from ..diagram import Diagram
from ..stimulus import Stimulus
from ..style import DASH, GAP, HEAD_LENGTH, HEAD_WIDTH, NODE_RADIUS, NODE_REACH


def head_size(diagram: Diagram, first: int, second: int, stimulus: Stimulus) -> tuple[float, float]:
    """The length and width of the head of an arrow between two nodes.

    An enlarged head shrinks, though never below the usual size, where it would swallow its shaft or run into
    a head beside it. Only the nodes' positions decide that, so its size says nothing of direction, style or
    which other edges are drawn.
    """
    length, width = stimulus.head
    if stimulus.arrow_scale <= 1:
        return length, width
    centres = [complex(node.x, node.y) for node in diagram.nodes]
    ends = centres[first], centres[second]
    others = [centre for centre in centres if centre not in ends]
    angles = [abs(cmath.phase((other - at) / (to - at))) for at, to in (ends, ends[::-1]) for other in others]

    # Even between the corners of two squares, a dash and a gap stay in view.
    by_length = (abs(ends[1] - ends[0]) - 2 * NODE_REACH - DASH - GAP) / HEAD_LENGTH
    # The wings stay within the half of the narrowest angle, at either end, that is this edge's own.
    spread = 2 * math.tan(min(angles, default=math.pi / 2) / 2)
    outgrowth = HEAD_WIDTH - spread * HEAD_LENGTH
    by_width = spread * NODE_RADIUS / outgrowth if outgrowth > 0 else math.inf

    excess = stimulus.arrow_scale - max(min(stimulus.arrow_scale, by_length, by_width), 1)
    return length - excess * HEAD_LENGTH, width - excess * HEAD_WIDTH
