"""The registry of feature sets and their extractors."""

import importlib
import json
import threading
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from crossemo.core.devices import CPU
from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.files import PathLike, compute_digest
from crossemo.core.parameters import format_argument
from crossemo.features.base import Extractor, ExtractorTags
from crossemo.features.opensmile import OPENSMILE_LICENCE
from crossemo.features.pretrained import PRETRAINED_PREFIX, resolve_pretrained_settings
from crossemo.features.speech_classifier import (
    SPEECH_CLASSIFIER_SETTING,
    SpeechOnlyExtractor,
    load_speech_classifier,
)
from crossemo.features.whisper.checkpoints import CHECKPOINTS, GRAPH_VERSION, MASKED_GRAPH_VERSION

DEFAULT_FEATURES = "whisper-small"
#: The version of preprocessing, segmentation and extraction. A change beyond rounding needs a new
#: number, and the old behaviour must remain for the model files that store the old one.
RECIPE = 2
#: The recipe of `bench` and `reproduce`, whose scores must stay comparable between releases.
BENCHMARK_RECIPE = 1
PRECOMPUTED = "precomputed"

#: Each extractor's factory, as "module:name" within `crossemo.features`, and its tags.
_EXTRACTORS = {
    "whisper": (
        "whisper.encoder:load_whisper_encoder",
        ExtractorTags(supports_gpu=True, revision=(GRAPH_VERSION, MASKED_GRAPH_VERSION)),
    ),
    "opensmile": (
        "opensmile:OpenSmile",
        ExtractorTags(licence=OPENSMILE_LICENCE, libraries=("opensmile", "scipy")),
    ),
    "cao2022": ("cao2022:Cao2022", ExtractorTags(libraries=("scipy",))),
    "logmel": ("logmel:LogMel", ExtractorTags(returns_frames=True)),
    "hf": (
        "wav2vec:Wav2Vec",
        ExtractorTags(supports_gpu=True, libraries=("torch", "transformers")),
    ),
}

#: The speech classifier of each feature set that has one, from recipe 2 on.
_SPEECH_CLASSIFIERS = {"whisper-small": "whisper-small-1"}

#: The attribute for each key of a stored specification. The keys are part of the model file format.
_SPEC_ATTRIBUTES = {
    "name": "name",
    "extractor": "extractor",
    "settings": "settings",
    "recipe": "recipe",
    "block_weights": "block_weights",
    "tidied": "is_normalised",
}


@dataclass(frozen=True)
class FeatureSet:
    """The full specification of a segment's features, as a model file stores it.

    Attributes:
        name: The name shown to the user.
        extractor: The extractor's key in the registry, or `PRECOMPUTED`.
        settings: The extractor's keyword arguments, as JSON values.
        recipe: See `RECIPE`.
        block_weights: The column count and the weight of each consecutive block of columns.
            Methods apply the weights after standardising; the vectors are not weighted.
        is_normalised: If False, the extractor receives untrimmed samples at their recorded level.
        device: Where the features are computed. It is not in `spec`, so a model runs anywhere.
    """

    name: str
    extractor: str
    settings: dict[str, Any] = field(default_factory=dict)
    recipe: int = RECIPE
    block_weights: list[list[float]] | None = None
    is_normalised: bool = True
    device: str = field(default=CPU, compare=False)

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any]) -> FeatureSet:
        """Return the feature set that a stored specification describes, on the CPU.

        Args:
            spec: A value of `FeatureSet.spec`.

        Raises:
            TypeError: If `spec` has an unknown key, or lacks `name` or `extractor`.
        """
        if unknown_keys := sorted(set(spec) - set(_SPEC_ATTRIBUTES)):
            raise TypeError(f"The feature set specification has unknown keys: {unknown_keys}.")
        return cls(**{_SPEC_ATTRIBUTES[key]: spec[key] for key in spec})

    @property
    def spec(self) -> dict[str, Any]:
        """A copy of the specification as JSON values."""
        return {key: deepcopy(getattr(self, name)) for key, name in _SPEC_ATTRIBUTES.items()}

    @property
    def tags(self) -> ExtractorTags:
        """The extractor's capabilities. Reading them imports and loads nothing."""
        if self.extractor in _EXTRACTORS:
            return _EXTRACTORS[self.extractor][1]
        return ExtractorTags(is_precomputed=self.extractor == PRECOMPUTED)

    @property
    def key(self) -> str:
        """A digest of the specification and the device type, without name and block weights."""
        flags = ["untidied"] * (not self.is_normalised) + ["gpu"] * (self.device != CPU)
        return compute_digest(self.extractor, self.settings, self.recipe, *flags)

    @property
    def licence(self) -> str | None:
        """Terms that apply to the features and to anything derived from them."""
        return self.tags.licence

    def to_device(self, device: str) -> FeatureSet:
        """Return a copy on `device`, or on the CPU if the extractor does not support a GPU.

        Args:
            device: "cpu" or "cuda:N".
        """
        return replace(self, device=device if self.tags.supports_gpu else CPU)

    def load_extractor(self) -> Extractor:
        """Return the extractor. The two most recently used stay loaded in the process.

        Raises:
            CrossemoError: If `extractor` or `recipe` is unknown to this version, or the weights,
                a dependency or `device` is unavailable.
        """
        if self.extractor not in _EXTRACTORS or self.recipe not in range(1, RECIPE + 1):
            raise CrossemoError(
                f"This version cannot compute the features '{self.name}' (extractor "
                f"{self.extractor!r}, recipe {self.recipe}). Upgrade crossemo."
            )
        settings = self.settings | ({} if self.device == CPU else {"device": self.device})
        with _loading_lock:
            try:
                return _load_extractor(self.extractor, json.dumps(settings, sort_keys=True))
            except CrossemoError:
                raise
            except Exception as error:  # The settings may come from an edited model file.
                raise CrossemoError(f"Cannot load the features '{self.name}': {error}") from error


_loading_lock = threading.Lock()


@lru_cache(maxsize=2)
def _load_extractor(extractor_name: str, settings_json: str) -> Extractor:
    module_name, factory_name = _EXTRACTORS[extractor_name][0].split(":")
    factory = getattr(importlib.import_module(f"crossemo.features.{module_name}"), factory_name)
    settings = json.loads(settings_json)
    classifier_name = settings.pop(SPEECH_CLASSIFIER_SETTING, None)
    extractor: Extractor = factory(**settings)
    if classifier_name is None:
        return extractor
    return SpeechOnlyExtractor(extractor, load_speech_classifier(classifier_name))


def _make_whisper_entry(name: str, description: str) -> tuple[FeatureSet, str]:
    settings = json.loads(json.dumps(asdict(CHECKPOINTS[name])))
    return FeatureSet(name, "whisper", settings), description


def _make_opensmile_entry(name: str, config: str, description: str) -> tuple[FeatureSet, str]:
    return FeatureSet(name, "opensmile", {"config": config}), f"{description} (opensmile extra)"


_CAO2022 = FeatureSet(
    "cao2022", "cao2022", block_weights=[[78, 0.3], [24, 0.3], [80, 0.3], [64, 0.05], [2, 0.05]]
)
_GASPARINI2022 = FeatureSet(
    "gasparini2022", "opensmile", {"config": "eGeMAPSv02", "band": [300, 3000]}, is_normalised=False
)

#: Each built-in feature set and its description, by name.
FEATURE_SETS = {
    entry[0].name: entry
    for entry in (
        _make_whisper_entry("whisper-small", "Whisper small, layers 5 to 8; 768 values (default)"),
        _make_whisper_entry("whisper-base", "Whisper base, layers 3 and 4; 512 values"),
        _make_whisper_entry("whisper-tiny", "Whisper tiny, layer 2; 384 values, the fastest"),
        _make_whisper_entry(
            "whisper-large", "Whisper large-v3-turbo, layers 19 to 22; 1,280 values"
        ),
        _make_opensmile_entry("egemaps", "eGeMAPSv02", "extended Geneva set; 88 values"),
        _make_opensmile_entry("is09", "IS09", "Interspeech 2009 emotion set; 384 values"),
        _make_opensmile_entry("is10", "IS10", "Interspeech 2010 paralinguistic set; 1,582 values"),
        _make_opensmile_entry("is11", "IS11", "Interspeech 2011 speaker state set; 4,368 values"),
        _make_opensmile_entry("is12", "IS12", "Interspeech 2012 speaker trait set; 6,125 values"),
        _make_opensmile_entry("is13", "IS13", "Interspeech 2013 ComParE set; 6,373 values"),
        (_CAO2022, "MFCC, LPC, spectrum, fingerprint and entropy (Cao et al. 2022); 248 values"),
        (_GASPARINI2022, "egemaps of 300 to 3,000 Hz, as recorded (Gasparini & Grossi 2022)"),
        (FeatureSet("logmel", "logmel", {"bands": 40}), "frames of 40 bands, for cnn and addog"),
    )
}


def resolve_feature_set(name: PathLike, *, recipe: int = RECIPE) -> FeatureSet:
    """Return the feature set that a user's argument refers to.

    Args:
        name: A key of `FEATURE_SETS`, "hf:MODEL", or the path of a file of vectors.
        recipe: See `RECIPE`.

    Raises:
        CrossemoError: If `name` is none of these.
    """
    feature_set = replace(_find_feature_set(name), recipe=recipe)
    if recipe == 1 or feature_set.extractor == PRECOMPUTED:
        return feature_set
    classifier_name = _SPEECH_CLASSIFIERS.get(feature_set.name)
    settings = {SPEECH_CLASSIFIER_SETTING: classifier_name} if classifier_name else {}
    return replace(feature_set, settings=feature_set.settings | settings)


def _find_feature_set(name: PathLike) -> FeatureSet:
    text, path = str(name), Path(name).expanduser()
    if text.lower() in FEATURE_SETS:
        return FEATURE_SETS[text.lower()][0]
    if text.lower().startswith(PRETRAINED_PREFIX):
        return FeatureSet(text, "hf", resolve_pretrained_settings(text[len(PRETRAINED_PREFIX) :]))
    if path.is_file():
        return FeatureSet(path.stem, PRECOMPUTED, {"file": str(path.absolute())})
    if path.suffix:
        raise CrossemoError(
            f"{format_argument('features', text)}: this file of vectors does not exist."
        )
    raise make_choice_error("feature set", text, FEATURE_SETS)
