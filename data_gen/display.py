"""HTML for notebooks. Whatever a user or a model wrote stays text."""

import base64
import io
from html import escape

from PIL import Image


def output(*parts: str) -> str:
    """One cell's output. The classes keep Jupyter from typesetting what lies between two dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def paragraph(text: str, *, style: str = "") -> str:
    return f'<p style="{style}">{escape(text)}</p>'


def captioned(image: Image.Image, caption: str, *, width: int) -> str:
    """A picture `width` pixels wide above its caption. Several stand side by side."""
    small = image.copy()
    small.thumbnail((2 * width, 2 * width))  # sharp on dense screens, without a large scan in the notebook's file
    small.save(png := io.BytesIO(), "PNG")
    source, text = base64.b64encode(png.getvalue()).decode(), escape(caption)
    return (
        f'<figure style="display: inline-block; vertical-align: top; width: {width}px; margin: 4px">'
        f'<img src="data:image/png;base64,{source}" alt="{text}" width="{width}" style="outline: 1px solid #ccc">'
        f'<figcaption style="text-align: center; overflow-wrap: anywhere">{text}</figcaption></figure>'
    )
