"""The catalogue of methods, feature sets, corpus layouts and protocols."""

from crossemo.corpora.directory import GENERIC_LAYOUTS
from crossemo.corpora.layouts import LAYOUTS
from crossemo.corpora.manifests import MANIFEST_FORMATS
from crossemo.evaluation.protocols import PROTOCOLS
from crossemo.features.sets import FEATURE_SETS
from crossemo.methods.registry import METHODS


def catalogue() -> dict[str, dict[str, str]]:
    """Return the description of each method, feature set, layout and protocol, by kind and name."""
    return {
        "methods": {name: description for name, (_, description) in METHODS.items()}
        | {"module:Class": "your own method, or any scikit-learn classifier"},
        "feature sets": {name: description for name, (_, description) in FEATURE_SETS.items()}
        | {"hf:MODEL": "wav2vec 2.0, HuBERT or WavLM, by name or directory (deep extra)"}
        | {"FILE": "your own vectors, as .npz, .csv or .parquet"},
        "corpus layouts": {name: layout.description for name, layout in LAYOUTS.items()}
        | GENERIC_LAYOUTS
        | {name: manifest.description for name, manifest in MANIFEST_FORMATS.items()}
        | {"table": "a CSV, TSV, XLSX, JSON or Parquet file with a path column"},
        "protocols": {name: protocol.about for name, protocol in PROTOCOLS.items()},
    }
