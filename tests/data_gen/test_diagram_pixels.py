import cmath
import math
from itertools import groupby

import numpy as np
import pytest
from diagram_helpers import training
from PIL import ImageColor

from diagram_probe.data_gen import Diagram, Edge, Node, style
from diagram_probe.data_gen.drawing.render import render

SIZE = 512
WHITE = (255, 255, 255)


def pixel(image, point):
    return image.getpixel((int(point.real * image.width), int(point.imag * image.height)))


def ink(image):
    return np.asarray(image).min(axis=2) < 200


def lone_node(*, name="A", color="red", shape="circle"):
    return render(Diagram((Node(name, color, shape, 0.5, 0.5),)), SIZE)


@pytest.mark.parametrize("size", [224, 225, 512])
def test_each_node_shows_its_colour(size):
    for sample in training("node_color", 1, size=size):
        image = sample.image
        assert (image.mode, image.size, image.getpixel((0, 0))) == ("RGB", (size, size), WHITE)
        for node in sample.diagram.nodes:
            assert pixel(image, complex(node.x, node.y - 0.06)) == style.COLORS[node.color]


def test_each_colour_is_nearest_to_the_web_colour_of_its_name():
    web = {"brown": "saddlebrown", "pink": "lightpink", "orange": "darkorange"}
    references = {name: ImageColor.getrgb(web.get(name, name)) for name in style.COLORS}
    for name, rgb in style.COLORS.items():
        assert min(references, key=lambda other: math.dist(references[other], rgb)) == name


@pytest.mark.parametrize(
    ("shape", "corners"),
    [("circle", 0), ("square", 4), ("pentagon", 5), ("hexagon", 6), ("septagon", 7), ("octagon", 8)],
)
def test_shapes_have_their_corners_and_one_area(shape, corners):
    def area(image):  # the blue channel is 0 in a yellow node, its outline and its letter
        return int((255 - np.asarray(image)[..., 2]).sum())

    image = lone_node(shape=shape, color="yellow")
    assert area(image) == pytest.approx(area(lone_node(color="yellow")), rel=0.015)
    mask = ink(image)
    y, x = np.nonzero(mask)
    points = (x + 0.5 + 1j * (y + 0.5)) / SIZE - (0.5 + 0.5j)
    assert np.abs(points).max() <= style.NODE_REACH + 1 / SIZE
    # A shape with k corners has no angular harmonic below the k-th.
    harmonics = [k for k in range(1, 9) if abs(np.exp(1j * k * np.angle(points)).mean()) > 0.01]
    assert harmonics[:1] == ([corners] if corners else [])


@pytest.mark.parametrize("color", style.COLORS)
def test_letters_contrast_with_their_fill(color):
    def luminance(rgb):
        return np.dot([0.2126, 0.7152, 0.0722], ((np.array(rgb) / 255 + 0.055) / 1.055) ** 2.4)

    stem = pixel(lone_node(name="T", color=color), 0.5 + 0.5j)
    dark, light = sorted([luminance(stem), luminance(style.COLORS[color])])
    assert (light + 0.05) / (dark + 0.05) >= 4.5


def test_letters_are_upright_and_not_mirrored():
    image = lone_node(name="L", color="blue")
    quadrants = [pixel(image, complex(x, y)) == WHITE for y in (0.467, 0.533) for x in (0.48, 0.52)]
    assert quadrants == [True, False, True, True]


@pytest.mark.parametrize("degrees", [0, 25, 45, 110, 200, 270])
@pytest.mark.parametrize("shape", style.SHAPES)
def test_the_arrowhead_touches_the_outline_of_the_target(shape, degrees):
    along = cmath.rect(1, math.radians(degrees))
    start, end = 0.5 + 0.5j - 0.25 * along, 0.5 + 0.5j + 0.25 * along
    nodes = tuple(Node("A", "red", shape, point.real, point.imag) for point in (end, start))
    bare = render(Diagram(nodes), SIZE)
    drawn = render(Diagram(nodes, (Edge(1, 0, "blue", "solid"),)), SIZE)
    y, x = np.nonzero(ink(drawn) & ~ink(bare))
    arrow = ((x + 0.5 + 1j * (y + 0.5)) / SIZE - start) / along  # real: along the edge; imaginary: across
    outline = next(t for t in np.arange(0.25, 0.5, 0.0005) if pixel(bare, start + t * along) != WHITE)
    wings = arrow[np.abs(arrow.imag) > style.LINE_WIDTH]
    assert arrow.real.max() == pytest.approx(outline, abs=2.5 / SIZE)
    assert wings.real.min() == pytest.approx(outline - style.HEAD_LENGTH, abs=2.5 / SIZE)


def test_sampled_edges_show_their_colour_style_and_direction():
    samples = training("edge_count", 40)[: 5 * 40 : 5]  # one edge each, so nothing crosses it
    assert {sample.diagram.edges[0].style for sample in samples} == {"solid", "dashed"}
    for sample in samples:
        (edge,), image = sample.diagram.edges, sample.image
        source, target = (sample.diagram.nodes[index] for index in (edge.source, edge.target))
        start, span = complex(source.x, source.y), complex(target.x - source.x, target.y - source.y)
        along = span / abs(span)
        steps = np.arange(style.NODE_REACH, abs(span) - style.NODE_REACH - 0.01, 0.002)
        line = [pixel(image, start + step * along) for step in steps]
        gaps = sum(white for white, _ in groupby(color == WHITE for color in line))
        assert style.COLORS[edge.color] in line
        assert gaps >= 2 if edge.style == "dashed" else gaps == 0
        wing = [step for step in steps[3:] if pixel(image, start + (step + 0.015j) * along) != WHITE]
        assert min(wing) > abs(span) / 2
