"""Composing configs and building the objects that they name."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, InstantiationException
from hydra.types import RunMode
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..data_gen import Aspect, Layout, Stimulus
from ..errors import UsageError
from . import schema
from .user_code import import_from, user_code

CONFIG_MODULE = "diagram_probe.conf"
CONFIG_FOLDER = Path(__file__).resolve().parents[1] / "conf"

Built = TypeVar("Built")


def config_loader(config_dir: str | Path | None = None) -> ConfigLoaderImpl:
    # Hydra's compose API is global state, and fails inside a caller's own Hydra program.
    setup_globals()
    search_path = create_config_search_path(f"pkg://{CONFIG_MODULE}")
    import_from(folder := None if config_dir is None else _checked_config_dir(config_dir))
    if folder is not None:
        search_path.prepend("command-line", f"file://{folder}", SearchPathQuery("schema"))
    return ConfigLoaderImpl(search_path)


def _checked_config_dir(config_dir: str | Path) -> Path:
    folder = Path(config_dir).expanduser().resolve()
    if not folder.is_dir():
        raise UsageError(f"--config-dir {config_dir} is not a folder")
    for built_in in CONFIG_FOLDER.glob("*/**/*.yaml") if folder != CONFIG_FOLDER else ():
        if (shadowed := folder / built_in.relative_to(CONFIG_FOLDER)).exists():
            raise UsageError(f"rename {shadowed}: Hydra would ignore it for the built-in file of that name")
    return folder


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise _explain(error) from None


def compose(overrides: Sequence[str], config_dir: str | Path | None = None) -> schema.Config:
    """The config that these command-line overrides give."""
    with one_line_errors():
        return typed(config_loader(config_dir).load_configuration("config", list(overrides), RunMode.RUN, False))


def typed(config: DictConfig) -> schema.Config:
    """Resolve a composed config. Merging it again refuses unknown keys that `+key=` slipped in."""
    # Resolved in place: a copy would have a ${now:} of its own.
    resolve = partial(OmegaConf.to_container, resolve=True, throw_on_missing=True)
    own = {key: config[key] for key in config if key != "hydra"}
    plain = {key: resolve(value) if OmegaConf.is_config(value) else value for key, value in own.items()}
    result = OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(schema.Config), plain))
    assert isinstance(result, schema.Config)
    return result


def _explain(error: BaseException) -> UsageError:
    """Hydra's many-line complaint as one line."""
    lines = str(error).split("Config search path:")[0].splitlines()
    if isinstance(error.__cause__, OmegaConfBaseException):
        lines += str(error.__cause__).splitlines()[:1]
    noise = ("object_type=", "reference_type=", "To append to your config", "See https://")
    kept = [line.strip() for line in lines if line.strip() and not line.strip().startswith(noise)]
    return UsageError(" ".join(dict.fromkeys(kept)).replace("full_key:", "at key"))


def build(group: str, settings: dict[str, Any], kind: type[Built], **objects: object) -> Built:
    """The object that a config group's `_target_` names. `objects` go to it as they are."""
    given = {key: value for key, value in settings.items() if value != {}}
    try:
        make = instantiate(given, _convert_="all", _partial_=True)
        if isinstance(make.func, type):
            user_code(make.func)  # noted as it was imported, so that a later edit is seen as one
        built = make(**objects)  # Hydra would make them dicts
    except (InstantiationException, TypeError, ValueError) as error:
        raise UsageError(f"{group}: {_reason(error)}") from error
    if not isinstance(built, kind):
        raise UsageError(f"{group}._target_ must name a subclass of {kind.__name__}, got {built!r}")
    return built


def _reason(error: BaseException) -> str:
    """Hydra wraps a failed import twice, and only the innermost error says what is wrong."""
    outer = error.__cause__ if isinstance(error, InstantiationException) and error.__cause__ else error
    inner = f" {outer.__cause__!r}" if isinstance(outer, ImportError) and outer.__cause__ else ""
    return str(outer).splitlines()[0] + inner


def build_stimulus(config: schema.Config) -> Stimulus:
    return Stimulus(**vars(config.diagram), **vars(config.render))


def build_aspect(config: schema.Config) -> Aspect:
    settings: dict[str, Any] = vars(config.aspect) | ({"choices": {}} if config.prompt.plain_choices else {})
    return build("aspect", settings, Aspect, stimulus=build_stimulus(config))


def build_layout(config: schema.Config) -> Layout:
    return build("layout", vars(config.layout), Layout, stimulus=build_stimulus(config))


@cache
def load_aspect(name: str) -> Aspect:
    return build_aspect(compose([f"aspect={name}"]))
