"""The model file: a zip of `model.json` and the plain arrays that it refers to."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from crossemo.core.errors import CrossemoError
from crossemo.core.files import PathLike, compute_digest
from crossemo.core.outputs import OutputFile
from crossemo.methods.state import StoredKeyError
from crossemo.model.manifest import FORMAT_VERSION, decode_manifest, encode_fields, encode_manifest
from crossemo.model.model import Model

#: The most that a model file may unpack to.
MAX_MODEL_BYTES = 2 * 1024**3
BUNDLED_MODEL_PATH = Path(__file__).with_name("bundled.crossemo")
_MANIFEST_NAME = "model.json"
_ARRAY_KEY = "$array"


def serialise_model(model: Model) -> bytes:
    """Return the model's file. The same model always gives the same bytes.

    Raises:
        CrossemoError: If the method's state is not plain data.
    """
    arrays: dict[str, bytes] = {}

    def encode_array(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise CrossemoError(f"The method's state has a {type(value).__name__}: not plain data.")
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        # Named by content, so that what the method shares with its source is stored once.
        name = f"arrays/{compute_digest(buffer.getvalue())}.npy"
        arrays[name] = buffer.getvalue()
        return {_ARRAY_KEY: name}

    text = json.dumps(encode_manifest(model), indent=1, sort_keys=True, default=encode_array)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {_MANIFEST_NAME: text.encode(), **arrays}.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def save_model(model: Model, path: PathLike) -> None:
    """Write a model file.

    Args:
        model: The model.
        path: The file. An existing one is replaced only if crossemo wrote it.

    Raises:
        CrossemoError: If `path` cannot be replaced, or the method's state is not plain data.
    """
    OutputFile(path).write(serialise_model(model))


def load_model(path: PathLike | None = None, *, method: Any = None) -> Model:
    """Read a model file. Nothing in the file is run or imported.

    Args:
        path: The file. The default is the bundled model.
        method: Your own method's class, without which a model of that method does not open.

    Raises:
        CrossemoError: If the file is missing, damaged, too large or of a newer format.
    """
    return read_model(path, method, fitting=True)


def read_model(path: PathLike | None, method: Any, *, fitting: bool) -> Model:
    """Do what `load_model` does. Without `fitting`, the model's methods may only predict."""
    file = BUNDLED_MODEL_PATH if path is None else Path(path).expanduser()
    if not file.is_file():
        raise CrossemoError(f"There is no model file {file}. `run` writes one as model.crossemo.")
    try:
        model = decode_manifest(_read_manifest(file), method, fitting=fitting)
        _validate_model(model)
    except StoredKeyError as error:
        raise CrossemoError(f"{file} is damaged or is not a crossemo model: {error}") from error
    except CrossemoError:
        raise
    except Exception as error:  # Damage can surface as almost any exception.
        raise CrossemoError(
            f"{file} is damaged or is not a crossemo model ({type(error).__name__}: {error})."
        ) from error
    return model


def _read_manifest(file: Path) -> Any:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
            raise CrossemoError(f"{file} unpacks to more than the limit of 2 GB.")
        text = archive.read(_MANIFEST_NAME)
        if (version := json.loads(text).get("format", 0)) > FORMAT_VERSION:
            raise CrossemoError(
                f"{file} has format {version}, and this version reads up to {FORMAT_VERSION}. "
                "Upgrade crossemo."
            )
        arrays = {
            name: np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
            if name.endswith(".npy")
        }
    return json.loads(
        text, object_hook=lambda value: arrays[value[_ARRAY_KEY]] if _ARRAY_KEY in value else value
    )


def _validate_model(model: Model) -> None:
    """Raise now if the model's parts are inconsistent, not in the middle of a job."""
    projection, provenance = model.source.projection, model.provenance
    origin, class_count = projection.origin, len(projection.classes)
    for variant in model, model.to_unadapted():
        # The first half of a vector of frames is their mean, which serves as a frame.
        row = origin[None, : len(origin) // 2] if variant.method.takes_frames else origin
        variant.merge_class_probabilities(variant.method.predict_proba(row[None]))
    shapes = [array.shape for array in encode_fields(projection).values()][1:]
    expected_shapes = [(*origin.shape, 2), (class_count,), (class_count, 2), (class_count, 2, 2)]
    span_arrays = provenance.recording_digests, provenance.start, provenance.end
    if (
        shapes != expected_shapes
        or not set(projection.classes) >= set(model.source.classifier.classes_)
        or len({array.shape for array in span_arrays}) != 1
        or "".join(array.dtype.kind for array in encode_fields(provenance).values()) != "uuffU"
    ):
        raise ValueError("its arrays do not fit together")
