"""The code of classes that users bring. It is part of a job's key, so that editing it does not reuse old results."""

import importlib
import inspect
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

BUILT_IN = {"diagram_probe", *sys.stdlib_module_names} - {"__main__"}

_texts: dict[ModuleType, str] = {}  # each user's module, as it read when it was first used
_classes: dict[type, list[str]] = {}
_folders: list[str] = []  # what `import_from` has put on the path


def user_code(kind: type) -> list[str]:
    """The source of the class's own modules, and of those that they import from their own folder."""
    if kind not in _classes:
        _classes[kind] = _read(kind)
    return _classes[kind] + [_typed_in(base, set()) for base in kind.__mro__ if _is_typed_in(base)]


def _read(kind: type) -> list[str]:
    modules = (inspect.getmodule(base) for base in kind.__mro__)
    own = list(dict.fromkeys(module for module in modules if module and not _is_built_in(module)))
    for module in own:  # grows as it goes
        if folder := _file(module) and Path(str(module.__file__)).parent:
            imported = dict.fromkeys(filter(None, map(inspect.getmodule, list(vars(module).values()))))
            own += [m for m in imported if m not in own and not _is_built_in(m) and _is_beside(m, folder)]
    return [_texts.setdefault(module, file.read_text("utf-8")) for module in own if (file := _file(module))]


def import_from(folder: Path | None) -> None:
    """Make a config folder's modules importable, and forget those that were edited since they were imported."""
    wanted = [] if folder is None else [str(folder)]
    edited = any(not (file := _file(m)) or not file.exists() or file.read_text("utf-8") != t for m, t in _texts.items())
    if edited or (wanted and wanted != _folders):
        for module in [module for module in _texts if module.__name__ != "__main__"]:
            del _texts[module]
            sys.modules.pop(module.__name__, None)
            if edited and (compiled := getattr(module, "__cached__", None)):
                Path(compiled).unlink(missing_ok=True)  # it goes by whole seconds, and would miss a quick edit
        importlib.invalidate_caches()
    if wanted:
        sys.path[:] = [entry for entry in sys.path if entry not in _folders] + wanted  # last: it shadows no library
        _folders[:] = wanted


def config_folder() -> Path | None:
    """The one that was last made importable."""
    return Path(_folders[0]) if _folders else None


def _is_built_in(module: ModuleType) -> bool:
    return module.__name__.split(".")[0] in BUILT_IN


def _file(module: ModuleType) -> Path | None:
    return Path(file) if (file := getattr(module, "__file__", None)) else None


def _is_beside(module: ModuleType, folder: Path) -> bool:
    """In the folder or in a package there, but not in a virtual environment below it."""
    file = _file(module)
    return bool(file and file.suffix == ".py" and folder in file.parents and "site-packages" not in file.parts)


def _is_typed_in(thing: object) -> bool:
    """Whether it is a class or function of a notebook, which has no file."""
    module = inspect.getmodule(thing) if inspect.isclass(thing) or inspect.isfunction(thing) else None
    return bool(module and not _is_built_in(module) and not _file(module))


def _typed_in(thing: Any, seen: set[int]) -> str:
    """A notebook's class or function, with all that it names there. It is read afresh, since cells can be rerun."""
    thing = getattr(thing, "fget", None) or getattr(thing, "func", None) or getattr(thing, "__func__", thing)
    if not _is_typed_in(thing):
        return repr(sorted(thing, key=repr) if isinstance(thing, set | frozenset) else thing).split(" at 0x")[0]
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
