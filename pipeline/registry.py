"""Finding the stages: in the files of `stages/` and `baselines/`, and of a user's `stage/` and `baseline/`."""

import inspect
import pkgutil
from dataclasses import fields
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from ..errors import UsageError
from ..reporting.results.frames import Frames
from ..reporting.results.tables import JOBS, Table
from . import baselines, stages
from .config.building import build_recipes
from .config.schema import Config, SharedSettings
from .config.user_code import plugin_modules, user_code
from .stage import Stage

_RESERVED = {"hydra", "images", "ladder", *(own.name for kind in (Config, SharedSettings) for own in fields(kind))}


def _defined_in(module: ModuleType) -> list[type[Stage]]:
    own = [kind for _, kind in inspect.getmembers(module, inspect.isclass) if kind.__module__ == module.__name__]
    return [kind for kind in own if issubclass(kind, Stage) and "name" in vars(kind)]


@cache
def _built_in() -> dict[str, type[Stage]]:
    found = (pkgutil.iter_modules(package.__path__, f"{package.__name__}.") for package in (stages, baselines))
    return {kind.name: kind for files in found for file in files for kind in _defined_in(import_module(file.name))}


@cache
def built_in_tables() -> dict[str, Table]:
    return {JOBS.name: JOBS} | {table.name: table for kind in _built_in().values() for table in kind.tables}


def stage_types(config_dir: str | None) -> dict[str, type[Stage]]:
    """By name, with those of a user's config folder."""
    found, tables = dict(_built_in()), dict(built_in_tables())
    for module in plugin_modules(config_dir) if config_dir else ():
        if not (kinds := _defined_in(module)):
            raise UsageError(
                f"{module.__file__} has no subclass of Stage with a `name`; keep helpers in the folder above"
            )
        for kind in kinds:
            user_code(kind)  # noted as it was imported, so that a later edit is seen as one
            if problem := _problem(kind, found, tables):
                raise UsageError(f"{module.__file__}: {problem}")
            found[kind.name] = kind
    for kind in found.values():
        if unknown := [name for name in kind.needs if name not in found]:
            raise UsageError(f"stage {kind.name} needs {unknown[0]!r}, and the stages are {', '.join(found)}")
    return found


def _problem(kind: type[Stage], known: dict[str, type[Stage]], tables: dict[str, Table]) -> str | None:
    if not kind.name.isidentifier() or kind.name in known or kind.name in _RESERVED:
        return f"the name {kind.name!r} is taken, or is no Python name"
    if inspect.get_annotations(kind) and "__dataclass_fields__" not in vars(kind):
        return f"put @dataclass above class {kind.__name__}, or its settings would be ignored"
    if unknown := set(kind.shared_names()) - {own.name for own in fields(SharedSettings)}:
        return f"{sorted(unknown)} is no shared setting"
    if not isinstance(kind.tables, tuple | list) or not all(isinstance(table, Table) for table in kind.tables):
        return "`tables` must be a tuple of Table objects, such as (MY_TABLE,)"
    for table in kind.tables:
        if tables.setdefault(table.name, table) != table or table.name in (*dir(Frames), "tables", "of"):
            return f"the table name {table.name!r} is taken"
    return None


def shared_settings(config: Config) -> dict[str, Any]:
    """With `probe` built."""
    found = {name: config.stage_settings.get(name, default) for name, default in vars(SharedSettings()).items()}
    return found | {"probe": build_recipes(found["probe"])}


def build_stages(config: Config) -> dict[str, Stage]:
    """Every stage. What `config.stage_settings` leaves out has its default."""
    settings, shared = config.stage_settings, shared_settings(config)
    built = {}
    for name, kind in stage_types(config.config_dir).items():
        own = settings.get(name, {}) if name not in shared else {}
        built[name] = kind(**own, **{key: shared[key] for key in kind.shared_names()})
        built[name].check()
    return built


def asked_stages(config: Config) -> list[type[Stage]]:
    """Those that the config names, and all that they need."""
    types = stage_types(config.config_dir)
    asked = [types[name] for name in config.stages]
    asked += [types[name] for name in config.baselines if types[name].applies(asked)]
    for kind in asked:  # grows as it goes
        asked += [types[name] for name in kind.needs if types[name] not in asked]
    return list(dict.fromkeys(asked))
