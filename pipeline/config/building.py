"""Building the objects that a config names."""

from typing import Any, TypeVar

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from ...data_gen import Aspect, Layout, Stimulus
from ...errors import UsageError
from ...probing.recipes import Recipe
from .schema import Config
from .user_code import user_code

Built = TypeVar("Built")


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


def build_stimulus(config: Config) -> Stimulus:
    return Stimulus(**vars(config.diagram), **vars(config.render))


def build_aspect(config: Config) -> Aspect:
    settings: dict[str, Any] = vars(config.aspect) | ({"choices": {}} if config.prompt.plain_choices else {})
    texts = {
        key: settings.pop(key) for key in ("question", "labels", "choices", "aliases")
    }  # Hydra would resolve them again
    return build(
        "aspect",
        settings,
        Aspect,
        **{key: own for key, own in texts.items() if own != {}},
        stimulus=build_stimulus(config),
    )


def build_layout(config: Config) -> Layout:
    return build("layout", vars(config.layout), Layout, stimulus=build_stimulus(config))


def build_recipes(probe: dict[str, Any]) -> tuple[Recipe, ...]:
    """The first is the job's own. Only `probe=ladder` has more."""
    recipes = []
    for settings in probe["rungs"].values() if "rungs" in probe else [probe]:
        recipes.append(recipe := build("probe", settings, Recipe))
        # A user's recipe may keep its arguments outside its dataclass fields, where no key would see them.
        vars(recipe)["built_from"] = {key: value for key, value in settings.items() if key != "_target_"}
    return tuple(recipes)
