"""The code of classes that users bring. It is part of a job's key, so that editing it does not reuse old results."""

import importlib
import inspect
import sys
from pathlib import Path
from types import ModuleType

BUILT_IN = ("diagram_probe", "builtins", "abc", "typing")

_texts: dict[ModuleType, str] = {}  # each user's module, as it read when it was first used
_classes: dict[type, list[str]] = {}
_folders: list[str] = []  # what `import_from` has put on the path


def user_code(kind: type) -> list[str]:
    """The source of the class's own modules, and of those that they import from their own folder."""
    if kind not in _classes:
        _classes[kind] = _read(kind)
    return _classes[kind]


def _read(kind: type) -> list[str]:
    modules = (inspect.getmodule(base) for base in kind.__mro__)
    own = list(dict.fromkeys(module for module in modules if module and not _is_built_in(module)))
    for module in own:  # grows as it goes
        if folder := _file(module) and Path(str(module.__file__)).parent:
            imported = dict.fromkeys(filter(None, map(inspect.getmodule, list(vars(module).values()))))
            own += [m for m in imported if m not in own and not _is_built_in(m) and _is_beside(m, folder)]
    return [_texts.setdefault(m, file.read_text("utf-8")) if (file := _file(m)) else _methods(kind) for m in own]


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


def _methods(kind: type) -> str:
    """A class typed into a notebook has no file."""
    parts = inspect.getmembers(kind, lambda part: inspect.isfunction(part) or isinstance(part, str | int | tuple))
    return "".join(inspect.getsource(part) if callable(part) else f"{name}={part!r}" for name, part in parts)
