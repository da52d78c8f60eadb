"""The code that users bring: importing it, and reading it for keys, so that editing it never reuses old results."""

import ast
import importlib
import importlib.util
import inspect
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ...errors import UsageError

BUILT_IN = {"diagram_probe", *sys.stdlib_module_names} - {"__main__"}

_texts: dict[Path, bytes] = {}  # each of the user's files, as it read when it was first used
_classes: dict[type, list[str]] = {}
_folders: list[str] = []  # what `import_from` has put on the path


def user_code(kind: type) -> list[str]:
    """The source of a class and its bases, with all of the user's modules that theirs import, however indirectly."""
    if kind not in _classes:
        _classes[kind] = [text for base in kind.__mro__ for text in _sources(sys.modules.get(base.__module__))]
    return _classes[kind] + [_typed_in(base, set()) for base in kind.__mro__ if _is_typed_in(base)]


def import_from(folder: str | None) -> None:
    """Make a config folder's modules importable, and forget those that were edited since they were imported."""
    edited = any(not file.exists() or file.read_bytes() != text for file, text in _texts.items())
    if edited or (folder and [folder] != _folders):
        # Another config folder may have modules of the same names.
        stale = {file for file in _texts if edited or any(map(file.is_relative_to, _folders))}
        for name, module in list(sys.modules.items()):
            if name != "__main__" and _file(module) in stale:
                del sys.modules[name]
        for file in stale:
            del _texts[file]
            if edited:  # Python's cache goes by whole seconds, and would miss a quick edit
                Path(importlib.util.cache_from_source(str(file))).unlink(missing_ok=True)
        importlib.invalidate_caches()
    if folder:
        sys.path[:] = [*(entry for entry in sys.path if entry not in _folders), folder]  # last: it shadows no library
        _folders[:] = [folder]


def plugin_modules(folder: str) -> list[ModuleType]:
    """The files of a config folder's `stage/` and `baseline/`. Hydra would take `stages/` for a config group."""
    files = [file for kind in ("stage", "baseline") for file in sorted(Path(folder, kind).glob("[!._]*.py"))]
    return list(map(_plugin, files))


def _plugin(file: Path) -> ModuleType:
    name = f"{file.parent.name}-{file.stem}"  # which no other module can have
    if _file(sys.modules.get(name)) != file:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file)
        try:
            exec(compile(_texts.setdefault(file, file.read_bytes()), file, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            raise UsageError(f"{file} cannot be imported: {error!r}") from error
    return sys.modules[name]


def _file(module: object) -> Path | None:
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None  # getattr would wake lazy ones
    return Path(file) if isinstance(file, str) and file.endswith(".py") else None


def _is_built_in(name: str) -> bool:
    return name.split(".")[0] in BUILT_IN


def _is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


def _sources(module: ModuleType | None) -> list[str]:
    """The module's text, then that of what it imports from outside the installed libraries, or from its own package."""
    if module is None or _is_built_in(module.__name__) or (first := _file(module)) is None:
        return []
    package = module.__name__.split(".")[0]
    files = [first]
    for file in files:  # grows as it goes
        for node in ast.walk(ast.parse(_texts.setdefault(file, file.read_bytes()))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                files += [found for found in _imported_files(node, file, package) if found not in files]
    return [_texts[file].decode(errors="replace") for file in files]


def _imported_files(node: ast.Import | ast.ImportFrom, file: Path, package: str) -> list[Path]:
    """Read from the statement, since one inside a function may not have run yet, and a constant names no module."""
    start, level = getattr(node, "module", None), getattr(node, "level", 0)
    found = []
    for alias in node.names:
        parts = ".".join(filter(None, [start, alias.name])).split(".")
        if level:
            roots = [file.parents[level - 1]]
        else:
            roots = [Path(entry).absolute() for entry in sys.path if not _is_built_in(parts[0])]
            roots = [root for root in roots if parts[0] == package or not _is_installed(root)]
        stems = (root.joinpath(*parts[: depth + 1]) for root in roots for depth in range(len(parts)))
        found += [own for stem in stems for own in (Path(f"{stem}.py"), stem / "__init__.py") if own.is_file()]
    return list(dict.fromkeys(found))


def _is_typed_in(thing: object) -> bool:
    """Whether it is a class or function of a notebook, which has no file."""
    module = inspect.getmodule(thing) if inspect.isclass(thing) or inspect.isfunction(thing) else None
    return bool(module and not _is_built_in(module.__name__) and not getattr(module, "__file__", None))


def _typed_in(thing: Any, seen: set[int]) -> str:
    """A notebook's class or function, with all that it names there. It is read afresh, since cells can be rerun."""
    thing = getattr(thing, "fget", None) or getattr(thing, "func", None) or getattr(thing, "__func__", thing)
    if not _is_typed_in(thing):
        file = _file(module := inspect.getmodule(thing))
        imported = _sources(module) if file and not _is_installed(file) else []
        shown = repr(sorted(thing, key=repr) if isinstance(thing, set | frozenset) else thing).split(" at 0x")[0]
        return "".join([shown, *imported])
    if id(thing) in seen:
        return ""
    seen.add(id(thing))
    if inspect.isclass(thing):
        source, named = "", {name: part for name, part in vars(thing).items() if not name.startswith(("__", "_abc"))}
        named |= {name: part for name, part in vars(thing).items() if inspect.isfunction(part)}
    else:
        source = inspect.getsource(thing)
        named = {name: thing.__globals__[name] for name in re.findall(r"\w+", source) if name in thing.__globals__}
        named = {name: part for name, part in named.items() if name.strip("_")}  # a notebook's last output is `_`
    return source + "".join(f"{name}={_typed_in(part, seen)}" for name, part in named.items())
