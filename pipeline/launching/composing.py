"""From command-line overrides to a checked config."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ...data_gen import Aspect
from ...errors import UsageError, require_among
from ..config.building import build_aspect
from ..config.schema import CONFIG_FOLDER, Config, SharedSettings
from ..config.user_code import import_from
from ..registry import build_stages, stage_types

CONFIG_MODULE = "diagram_probe.conf"


class Composer:
    """Hydra's loader, with the settings of every stage and any user's config folder."""

    def __init__(self, config_dir: str | Path | None = None) -> None:
        self.folder = None if config_dir is None else _checked_config_dir(config_dir)
        setup_globals()
        import_from(self.folder)
        self._stages = stage_types(self.folder)
        # Plain values, since launchers pickle this for processes that have yet to import the user's stages.
        defaults = {name: _plain(schema) for name, schema in self._stage_schemas().items()}
        core, shared = OmegaConf.structured(Config), _plain(OmegaConf.structured(SharedSettings)) | {"probe": "???"}
        nodes = {
            name: core[name] if OmegaConf.is_dict(core.get(name)) else value for name, value in _plain(core).items()
        }
        ConfigStore.instance().store(name="schema", node=nodes | shared | defaults)
        # Hydra's compose API is global state, and fails inside a caller's own Hydra program.
        search_path = create_config_search_path(f"pkg://{CONFIG_MODULE}")
        if self.folder is not None:
            search_path.prepend("command-line", f"file://{self.folder}", SearchPathQuery("schema"))
        self.loader = ConfigLoaderImpl(search_path)

    def parse(self, overrides: Sequence[str]) -> list[Override]:
        """Hydra's grammar takes few characters without quotes, and its own errors do not say so."""
        parser, parsed = OverridesParser.create(config_loader=self.loader), []
        for override in overrides:
            try:
                parsed += parser.parse_overrides([override])
            except OverrideParseException as error:
                key, equals, value = override.partition("=")
                if not equals or "while evaluating" in str(error):
                    raise _explain(error) from None
                quoted = QuotedString(value, Quote.double).with_quotes()
                typed = shlex.quote(f"{key}={quoted}")
                raise UsageError(f"Hydra cannot read {override}. If its value is one text, type {typed}") from None
        return parsed

    def _stage_schemas(self) -> dict[str, DictConfig]:
        with one_line_errors():
            return {name: schema for name, kind in self._stages.items() if (schema := OmegaConf.structured(kind))}

    def typed(self, composed: DictConfig) -> Config:
        """Resolved and checked. Merging it into the schemas refuses unknown keys that `+key=` slipped in."""
        # Resolved in place: a copy would have a ${now:} of its own.
        plain = {str(key): _escaped(_resolved(composed[key])) for key in composed if key != "hydra"}
        schemas = self._stage_schemas()
        own = {name: plain.pop(name) for name in schemas}
        shared = {setting.name: plain.pop(setting.name) for setting in fields(SharedSettings)}
        settings = _resolved(OmegaConf.merge(schemas, own)) | _resolved(OmegaConf.merge(SharedSettings(None), shared))
        config = OmegaConf.to_object(OmegaConf.merge(Config, plain))
        assert isinstance(config, Config)
        config.prompt.template = config.prompt.template.replace(r"\n", "\n")  # as it is typed on a command line
        return replace(config, stage_settings=settings, config_dir=self.folder)

    def check(self, config: Config) -> None:
        config.check()
        for key, names in (("stages", config.stages), ("baselines", config.baselines)):
            if names or key == "stages":
                require_among(key, names, [name for name, kind in self._stages.items() if kind.chosen_by == key])
        build_stages(config)


def compose(overrides: Sequence[str], config_dir: str | Path | None = None) -> Config:
    """The config that these command-line overrides give."""
    composer = Composer(config_dir)
    composer.parse(overrides)
    with one_line_errors():
        return composer.typed(composer.loader.load_configuration("config", list(overrides), RunMode.RUN, False))


@cache
def load_aspect(name: str) -> Aspect:
    return build_aspect(compose([f"aspect={name}"]))


def _plain(config: Any) -> dict[str, Any]:
    found: Any = OmegaConf.to_container(config)
    return dict(found)


def _resolved(value: Any) -> Any:
    return OmegaConf.to_container(value, resolve=True, throw_on_missing=True) if OmegaConf.is_config(value) else value


def _escaped(value: Any) -> Any:
    """So that a text which holds `${` is not resolved a second time."""
    if isinstance(value, dict):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_escaped, value))
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _checked_config_dir(config_dir: str | Path) -> str:
    folder = Path(config_dir).expanduser().resolve()
    if not folder.is_dir():
        raise UsageError(f"--config-dir {config_dir} is not a folder")
    for built_in in CONFIG_FOLDER.glob("*/**/*.yaml") if folder != CONFIG_FOLDER else ():
        if (shadowed := folder / built_in.relative_to(CONFIG_FOLDER)).exists():
            raise UsageError(f"rename {shadowed}: Hydra would ignore it for the built-in file of that name")
    for key in ("stages", "baselines"):
        if (folder / key).is_dir():
            raise UsageError(f"rename {folder / key} to {key[:-1]}: Hydra would take `{key}=` to choose a file there")
    return str(folder)


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise _explain(error) from None


def _explain(error: BaseException) -> UsageError:
    """Hydra's many-line complaint as one line."""
    lines = str(error).split("Config search path:")[0].splitlines()
    if isinstance(error.__cause__, OmegaConfBaseException):
        lines += str(error.__cause__).splitlines()[:1]
    noise = ("object_type=", "reference_type=", "To append to your config", "See https://")
    kept = [line.strip() for line in lines if line.strip() and not line.strip().startswith(noise)]
    return UsageError(" ".join(dict.fromkeys(kept)).replace("full_key:", "at key"))
