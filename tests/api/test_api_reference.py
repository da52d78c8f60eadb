"""Every public name has a docstring and a place in docs/api.md, and the page says nothing stale."""

import ast
import inspect
import re
import subprocess
import sys
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import pytest

import diagram_probe as dp
from diagram_probe import data_gen
from diagram_probe.data_gen.dataset import DrawnSample
from diagram_probe.data_gen.own_images.sample import PictureSample
from diagram_probe.probing.recipes import Recipe

DOCS = Path(dp.__file__).parent / "docs"
PAGE = (DOCS / "api.md").read_text(encoding="utf-8")
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
PROSE = EXAMPLE.sub("", PAGE)
INSTRUMENTS = {
    "data_gen.twins": ["twin_of"],
    "data_gen.places": ["image_regions", "probe_places", "node_masks", "links"],
    "interventions.activation_patching": ["patch_from_twins", "image_region"],
    "interventions.knockout": ["knock_out"],
    "probing.mlp": ["fit_mlp"],
    "probing.attention_pooling": ["fit_attention"],
    "probing.pooled": ["fit_pooled"],
    "probing.structural": ["fit_structural"],
}
MODULES = {dp: dp.__all__, data_gen: data_gen.__all__}
MODULES |= {import_module(f"diagram_probe.{module}"): names for module, names in INSTRUMENTS.items()}
PUBLIC = {name: getattr(module, name) for module, names in MODULES.items() for name in names} | {"Recipe": Recipe}
CLASSES = [*filter(inspect.isclass, PUBLIC.values()), DrawnSample, PictureSample]


def statements(owner):
    """What a class or a module binds, and whether a docstring goes with each name."""
    tree = ast.parse(inspect.getsource(owner))
    body = tree.body[0].body if inspect.isclass(owner) else tree.body
    functions = [node for node in body if isinstance(node, ast.FunctionDef)]
    found = [(node.name, bool(ast.get_docstring(node))) for node in functions]
    for block in (body, *(node.body for node in functions if node.name == "__init__")):
        for node, following in pairwise([*block, None]):
            if isinstance(node, ast.Assign | ast.AnnAssign):
                described = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
                kind, field = (ast.Name, "id") if block is body else (ast.Attribute, "attr")
                bound = [part for part in ast.walk(node) if isinstance(part, kind) and isinstance(part.ctx, ast.Store)]
                found += [(getattr(part, field), described) for part in bound]
    return [(name, described) for name, described in found if not name.startswith("_")]


def members(cls):
    """Each public member, and whether it has a docstring or a line in its class's, there or in a base class."""
    found = {}
    for base in (base for base in cls.__mro__ if base.__module__.startswith("diagram_probe")):
        for name, described in statements(base):
            is_attribute = not inspect.isfunction(getattr(cls, name, None))
            listed = is_attribute and re.search(rf"`{name}`|^ +{name}: ", base.__doc__ or "", re.MULTILINE)
            found[name] = found.get(name) or described or bool(listed)
    return found


def section(cls):
    name = "Sample" if issubclass(cls, dp.Sample) else cls.__name__
    return "".join(text for text in re.split(r"^#+ ", PROSE, flags=re.MULTILINE) if f"`{name}`" in text.split("\n")[0])


def is_named(name, text):
    return re.search(rf"`{name}[`(]", text)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring_and_is_on_the_page(name):
    value = PUBLIC[name]
    if callable(value):
        assert ast.get_docstring(ast.parse(inspect.getsource(value)).body[0])  # a dataclass makes up its __doc__
    else:
        homes = [module for key, module in sys.modules.items() if key.startswith("diagram_probe.")]
        assert any((name, True) in statements(home) for home in homes if name in vars(home))
    assert is_named(name, PROSE)


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)
def test_a_class_s_members_have_docstrings_and_are_in_its_section(cls):
    found = members(cls)
    assert [name for name, described in found.items() if not described] == []
    assert [name for name in found if not is_named(name, section(cls))] == []


def test_the_page_s_signatures_are_the_code_s():
    owners = [*MODULES, *CLASSES]
    calls = re.findall(r"`([a-z_]+)\(([\w, *]*)\)`", PROSE)
    assert len(calls) > 40
    for name, arguments in calls:
        if name in ("help", "read"):
            continue
        given = re.findall(r"\w+", arguments)
        functions = filter(callable, (getattr(owner, name, None) for owner in owners))
        real = [inspect.signature(function).parameters for function in functions]
        assert any([key for key in known if key in given] == given for known in real), name


def test_the_page_s_examples_run(tiny):
    scope = {}
    for example in EXAMPLE.findall(PAGE):
        exec(example.replace('"smolvlm"', repr(str(tiny("smolvlm")))), scope)
    assert len(scope["labels"]) == len(scope["images"])
    assert scope["patched"].isfinite().all()
    assert scope["blocked"].shape == (1, 1, 1, 1, 2)


@pytest.mark.parametrize("page", ["api.md", "tutorial.ipynb"])
def test_links_lead_to_a_heading(page):
    links = re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", (DOCS / page).read_text(encoding="utf-8"))
    assert links
    for file, anchor in links:
        headings = re.findall(r"^#+ (.*)", (DOCS / file).read_text(encoding="utf-8"), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings)], file


def test_importing_and_drawing_load_no_torch():
    script = """
import sys, diagram_probe as dp
assert not {"numpy", "pandas", "hydra"} & set(sys.modules)
dp.UsageError, dp.Results, dp.make_dataset("edge_style", per_class=1)._repr_html_()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
