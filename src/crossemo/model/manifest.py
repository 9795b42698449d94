"""The content of `model.json`. Stored keys are literals, independent of attribute names."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from crossemo.core import __version__
from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_argument
from crossemo.data.labels import LabelMapping
from crossemo.features.sets import FeatureSet
from crossemo.methods.discriminant import AdaptedDiscriminant, Discriminant
from crossemo.methods.registry import METHODS, get_method_class, get_method_name, make_method
from crossemo.methods.state import check_keys
from crossemo.model.model import Model, SourceState
from crossemo.model.projection import DisplayProjection
from crossemo.model.provenance import Provenance

if TYPE_CHECKING:
    from crossemo.methods.estimator import Method

#: Format 2 has the keys of format 1. It balances sentiments, and its methods have further state.
FORMAT_VERSION = 2

_MANIFEST_KEYS = (
    "format", "written_by", "labels", "licence", "features", "schemes", "source", "method",
    "labelled", "voices",
)  # fmt: skip
_SOURCE_KEYS = "corpora", "classifier", "plane", "provenance"
_METHOD_KEYS = "name", "settings", "state"
_FEATURE_KEYS = "name", "extractor", "settings", "recipe", "block_weights", "tidied"
#: The attribute that each stored key of a class holds.
_ATTRIBUTES: dict[type, dict[str, str]] = {
    DisplayProjection: {
        "origin": "origin",
        "axes": "axes",
        "classes": "classes",
        "centres": "centres",
        "spreads": "covariances",
    },
    Provenance: {
        "audio": "waveform_digests",
        "recording": "recording_digests",
        "start": "start",
        "end": "end",
        "voices": "speaker_ids",
    },
    LabelMapping: {"renames": "renames", "keep": "keep", "sentiment": "sentiment"},
}
#: Classes that apply these methods without importing scikit-learn, and their settings.
_PREDICTORS = {
    "none": (Discriminant, ["shrinkage"]),
    "mixture": (AdaptedDiscriminant, ["shrinkage", "class_mix"]),
}


def encode_manifest(model: Model) -> dict[str, Any]:
    """Return the manifest of `model`, with arrays in place of their references."""
    features, source = model.features, model.source
    return {
        "format": FORMAT_VERSION if model.balances_sentiments else 1,
        "written_by": f"crossemo {__version__}",
        "labels": model.labels,
        "licence": features.licence,
        "features": features.spec | ({"settings": {}} if features.tags.is_precomputed else {}),
        "schemes": [encode_fields(each) for each in model.label_mappings],
        "source": {
            "corpora": source.corpora,
            "classifier": _encode_method(source.classifier),
            "plane": encode_fields(source.projection),
            "provenance": encode_fields(source.provenance),
        },
        "method": _encode_method(model.method),
        "labelled": model.labelled_provenance and encode_fields(model.labelled_provenance),
        "voices": model.speaker_groups,
    }


def decode_manifest(manifest: dict[str, Any], own_method: Any, *, fitting: bool) -> Model:
    """Return the model that a manifest describes.

    Args:
        manifest: The result of `encode_manifest`, in this or an earlier version.
        own_method: The user's method, which a model of that method needs.
        fitting: If False, `none` and `mixture` can only predict, and load faster.

    Raises:
        StoredKeyError: If a key is unknown or missing. The message names it.
        CrossemoError: If the method is unknown, or is a user's and is not `own_method`.
    """
    check_keys("model.json", manifest, _MANIFEST_KEYS)
    check_keys("source", source := manifest["source"], _SOURCE_KEYS)
    for corpus in source["corpora"]:
        check_keys("source.corpora", corpus, ("name", "layout", "clips"))
    # The earliest files of format 1 lack the last two keys.
    required_feature_keys = _FEATURE_KEYS[:-2] if manifest["format"] == 1 else _FEATURE_KEYS
    check_keys("features", manifest["features"], required_feature_keys, _FEATURE_KEYS)
    classifier = _decode_method(source["classifier"], "source.classifier", None, fitting)
    if (name := source["classifier"]["name"]) != "none":
        raise TypeError(f"source.classifier is {name!r}; expected 'none'")
    labelled = manifest["labelled"]
    return Model(
        FeatureSet.from_spec(manifest["features"]),
        SourceState(
            [{**corpus, "name": str(corpus["name"])} for corpus in source["corpora"]],
            classifier,
            _decode_fields(DisplayProjection, source["plane"], "source.plane"),
            _decode_fields(Provenance, source["provenance"], "source.provenance"),
        ),
        _decode_method(manifest["method"], "method", own_method, fitting),
        tuple(_decode_fields(LabelMapping, each, "schemes") for each in manifest["schemes"]),
        None if labelled is None else _decode_fields(Provenance, labelled, "labelled"),
        {speaker_id: str(group) for speaker_id, group in manifest["voices"].items()},
        balances_sentiments=manifest["format"] > 1,
    )


def encode_fields(value: DisplayProjection | Provenance | LabelMapping) -> dict[str, Any]:
    """Return the attributes of `value` under their stored keys."""
    return {key: getattr(value, name) for key, name in _ATTRIBUTES[type(value)].items()}


def _decode_fields[T](cls: type[T], stored: Mapping[str, Any], location: str) -> T:
    check_keys(location, stored, _ATTRIBUTES[cls])
    return cls(**{name: stored[key] for key, name in _ATTRIBUTES[cls].items()})


def _encode_method(method: Method) -> dict[str, Any]:
    state = method.get_state()
    return {"name": get_method_name(method), "settings": method.get_settings(), "state": state}


def _decode_method(stored: dict[str, Any], location: str, own_method: Any, fitting: bool) -> Any:
    check_keys(location, stored, _METHOD_KEYS)
    name = stored["name"]
    if name in _PREDICTORS and not fitting:
        predictor_class, setting_keys = _PREDICTORS[name]
        check_keys(f"{location}.settings", stored["settings"], setting_keys)
        return predictor_class().set_state(stored["state"])
    if name in METHODS:
        method = get_method_class(name)()
    elif ":" not in name:
        raise CrossemoError(f"This version has no method '{name}'. Upgrade crossemo.")
    elif own_method is None or get_method_name(method := make_method(own_method)) != name:
        raise CrossemoError(
            f"This model uses the method {name}, and a model file never chooses code to run. "
            f"If you trust that code, add {format_argument('method', name)}."
        )
    return method.restore_settings(stored["settings"]).set_state(stored["state"])
