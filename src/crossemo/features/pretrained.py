"""Which wav2vec 2.0, HuBERT or WavLM weights and layers an `hf:` feature set stands for."""

import json
import re
from pathlib import Path
from typing import Any

from crossemo.core.errors import CrossemoError, require_extra
from crossemo.core.files import compute_digest, compute_file_digest

PRETRAINED_PREFIX = "hf:"
MODEL_TYPES = "wav2vec2", "hubert", "wavlm"
_CONFIG_FILE_NAME = "config.json"


def resolve_pretrained_settings(text: str) -> dict[str, Any]:
    """Return the settings of an `hf:` feature set.

    Args:
        text: "MODEL" or "MODEL::layers=5-8", where MODEL is a directory or a Hugging Face name.

    Returns:
        `model`; `revision`, the repository's commit or a digest of the directory's files; and
        `layers`, the first and the last pooled layer.

    Raises:
        CrossemoError: If the model is unavailable or unsupported, or the layers are invalid.
    """
    require_deep_extra()
    model, _, options = text.partition("::")
    if (directory := Path(model).expanduser()).is_dir() and model:
        model, config_path = str(directory.absolute()), directory / _CONFIG_FILE_NAME
        revision = compute_weights_digest(directory)
    else:
        config_path = _download_config(model)
        revision = config_path.parent.name
    return {
        "model": model,
        "revision": revision,
        "layers": _parse_layers(options, _read_layer_count(config_path, model)),
    }


def require_deep_extra() -> None:
    """Raise `CrossemoError` with the install command unless PyTorch and transformers exist."""
    for module in "torch", "transformers":
        require_extra(module, "deep", "An hf: feature set")


def compute_weights_digest(directory: Path) -> str:
    """Return a digest of the weights and configuration files in `directory`."""
    patterns = (
        _CONFIG_FILE_NAME,
        "preprocessor_config.json",
        "model*.safetensors",
        "pytorch_model*.bin",
    )
    return compute_digest(
        [
            compute_file_digest(file)
            for pattern in patterns
            for file in sorted(directory.glob(pattern))
        ]
    )


def _download_config(model: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, _CONFIG_FILE_NAME))
    except Exception as error:  # The hub client and its HTTP library share no base class.
        raise CrossemoError(
            f"'{model}' is not a directory, and Hugging Face did not give a model of that name "
            f"({type(error).__name__}). Check the name, as in hf:facebook/wav2vec2-base-960h, "
            "and the connection."
        ) from error


def _read_layer_count(config_path: Path, model: str) -> int:
    try:
        config_values = json.loads(config_path.read_bytes())
        model_type, layer_count = (
            config_values["model_type"],
            config_values.get("num_hidden_layers", 12),
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CrossemoError(
            f"{model} has no usable {_CONFIG_FILE_NAME}. Give the directory that "
            "`save_pretrained` wrote."
        ) from error
    if model_type not in MODEL_TYPES:
        raise CrossemoError(
            f"{model} has model_type '{model_type}'; expected one of "
            f"{', '.join(MODEL_TYPES)}. `crossemo list` shows the Whisper feature sets."
        )
    return int(layer_count)


def _parse_layers(options: str, layer_count: int) -> list[int]:
    """Return the first and the last layer, by default of the middle third."""
    if not options:
        return [layer_count // 3 + 1, layer_count - layer_count // 3]
    match = re.fullmatch(r"layers?=(\d{1,3})(?:-(\d{1,3}))?", options.replace(" ", "").lower())
    layers = [int(match[1]), int(match[2] or match[1])] if match else []
    if not layers or not 0 <= layers[0] <= layers[1] <= layer_count:
        raise CrossemoError(
            f"layers must be one layer or a range from 0 to {layer_count}, as in ::layers=5-8, "
            f"got '{options}'."
        )
    return layers
