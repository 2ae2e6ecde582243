"""The names of the models, and how a name and settings become a model.

A moment model's name is its backbone's, then those of the methods around it: `xml`, `xml-cdcl`, `xml-cdcl-cosine`,
`reloclnet-rotation`. Each method is also a setting, so `xml` with `cosine=true` is `xml-cosine`, and is shown as that.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from cdcl_baselines.models.cdcl import WithCDCL
from cdcl_baselines.models.clip4clip import CLIP4Clip
from cdcl_baselines.models.cosine import WithCosinePath
from cdcl_baselines.models.cvse import CVSE
from cdcl_baselines.models.position_free import PositionFree
from cdcl_baselines.models.protocol import Model, MomentModel, Setup, Wrapper
from cdcl_baselines.models.reloclnet import ReLoCLNet
from cdcl_baselines.models.settings import settings_from
from cdcl_baselines.models.similarity import PooledSimilarity, Similarity
from cdcl_baselines.models.xml import XML
from cdcl_bench.blind import BLIND
from cdcl_bench.errors import InputError, some

MODELS: dict[str, type[Model]] = {
    "position-free": PositionFree,
    "xml": XML,
    "reloclnet": ReLoCLNet,
    "similarity": Similarity,
    "clip4clip": CLIP4Clip,
    "cvse": CVSE,
    "pooled-similarity": PooledSimilarity,
}
WRAPPERS: dict[str, type[Wrapper]] = {"cdcl": WithCDCL, "cosine": WithCosinePath}  # innermost first
ROTATION = "rotation"  # a method that changes the training data, and so needs no wrapper
BUNDLED = frozenset(MODELS)


def register[Kind: type[Model]](name: str) -> Callable[[Kind], Kind]:
    """A class decorator that makes your own model known to `train`, `predict` and `search` under this name."""
    if name in BUNDLED or name in BLIND or not re.fullmatch(r"[A-Za-z0-9][\w-]*", name):
        raise InputError(f"{name!r} cannot name a new model. Choose a free name of letters, digits, '-' and '_'.")

    def add(kind: Kind) -> Kind:
        MODELS[name] = kind
        return kind

    return add


class Architecture(NamedTuple):
    """What a name says."""

    backbone: str
    methods: tuple[str, ...]

    @staticmethod
    def named(name: str) -> Architecture:
        backbone, methods = name, []
        while backbone not in MODELS and backbone.rpartition("-")[2] in (*WRAPPERS, ROTATION):
            backbone, _, method = backbone.rpartition("-")
            methods.append(method)
        if backbone not in MODELS or (methods and not issubclass(MODELS[backbone], MomentModel)):
            raise InputError(
                f"There is no model {name!r}. Choose from {some(MODELS, 20)}; a moment model may be followed by "
                f"-{', -'.join([*WRAPPERS, ROTATION])}. For a model of your own, pass its file with --model-file."
            )
        return Architecture(backbone, tuple(method for method in (*WRAPPERS, ROTATION) if method in methods))

    @property
    def name(self) -> str:
        return "-".join([self.backbone, *self.methods])

    @property
    def kind(self) -> type[Model]:
        return MODELS[self.backbone]

    @property
    def wrappers(self) -> list[type[Wrapper]]:
        return [WRAPPERS[method] for method in self.methods if method in WRAPPERS]

    def complete(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Every setting of the backbone and its wrappers, checked, with defaults for those that are not given."""
        settings: dict[str, Any] = {}
        for kind in (self.kind.Settings, *(wrapper.Options for wrapper in self.wrappers)):
            settings |= msgspec.structs.asdict(settings_from(kind, values))
        return settings

    def build(self, settings: Mapping[str, Any], setup: Setup) -> Model:
        model = self.kind(settings_from(self.kind.Settings, settings), setup)
        for wrapper in self.wrappers:
            assert isinstance(model, MomentModel)
            model = wrapper(model, settings_from(wrapper.Options, settings))
        return model


def configure(
    name: str, presets: Sequence[str] = (), settings: Mapping[str, Any] | None = None, one_space: bool = False
) -> tuple[Architecture, dict[str, Any]]:
    """The model that the user asks for, and all its settings: its own, then each preset's, then the user's.

    Where queries and clips are known to be in `one_space`, XML and ReLoCLNet get the cosine path unless told otherwise.
    """
    asked = Architecture.named(name)
    values: dict[str, Any] = {"cosine": True} if one_space and issubclass(asked.kind, XML) else {}
    values |= _preset_values(asked, presets)
    values |= dict.fromkeys(asked.methods, 1)
    values |= settings or {}

    methods = []
    if issubclass(asked.kind, MomentModel) and asked.kind.trainable:
        methods = [method for method in WRAPPERS if _switched_on(method, values.pop(method, False))]
        rotates = settings_from(asked.kind.Settings, values).rotation
        if rotates and not settings_from(asked.kind.Settings, {}).rotation:
            methods.append(ROTATION)
    chosen = Architecture(asked.backbone, tuple(methods))
    for wrapper in chosen.wrappers:
        values = {**wrapper.backbone_defaults, **values}
    complete = chosen.complete(values)
    if unknown := [key for key in settings or {} if key in values and key not in complete]:
        raise InputError(f"{chosen.name} has no setting {unknown[0]!r}. Choose from {', '.join(complete)}.")
    return chosen, complete


def _preset_values(architecture: Architecture, chosen: Sequence[str]) -> dict[str, Any]:
    known = {
        name: values for part in (architecture.kind, *architecture.wrappers) for name, values in part.presets.items()
    }
    if unknown := [name for name in chosen if name not in known]:
        raise InputError(f"{architecture.name} has no preset {unknown[0]!r}. It has {', '.join(known) or 'none'}.")
    return {key: value for name in chosen for key, value in known[name].items()}


def _switched_on(method: str, value: object) -> bool:
    try:
        return msgspec.convert(value, bool, strict=False)
    except msgspec.ValidationError:
        raise InputError(f"A setting is wrong: {method} must be true or false, not {value!r}.") from None
