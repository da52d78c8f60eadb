"""The colours, shapes and measurements of a diagram. Lengths are fractions of the image's side."""

import math

RGB = tuple[int, int, int]

COLORS: dict[str, RGB] = {
    "red": (225, 20, 20),
    "green": (20, 160, 40),
    "yellow": (250, 222, 0),  # a little darker than pure yellow, or its edges vanish on white
    "blue": (20, 75, 235),
    "brown": (125, 72, 28),
    "orange": (255, 135, 0),
    "pink": (255, 140, 195),
    "purple": (135, 35, 185),
}
SHAPES = {"circle": 0, "square": 4, "pentagon": 5, "hexagon": 6, "septagon": 7, "octagon": 8}  # corners
EDGE_STYLES = ("solid", "dashed")

NODE_RADIUS = 0.086  # of the circle; every shape has its area
OUTLINE_WIDTH = 0.006
LETTER_HEIGHT = 0.082
LINE_WIDTH = 0.012
DASH, GAP = 0.026, 0.018
HEAD_LENGTH, HEAD_WIDTH = 0.054, 0.044

# How far any node's ink reaches from its centre: the outer corner of a square.
NODE_REACH = (NODE_RADIUS * math.sqrt(math.pi) + OUTLINE_WIDTH) / math.sqrt(2)
