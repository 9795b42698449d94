"""The mean hidden state of a wav2vec 2.0, HuBERT or WavLM encoder, through transformers."""

from pathlib import Path
from typing import Any

from crossemo.core.devices import CPU, check_torch_device, limit_torch_threads
from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_argument
from crossemo.core.types import FloatArray
from crossemo.data.recording import SAMPLE_RATE, Waveform
from crossemo.features.base import Extractor
from crossemo.features.pretrained import MODEL_TYPES, compute_weights_digest, require_deep_extra


class Wav2Vec(Extractor):
    """Pools hidden states as the Whisper features do.

    Waveforms are not batched, because the first normalisation layer of most of these models would
    include the padding.

    Args:
        model: An absolute directory, or a model name on Hugging Face.
        revision: The digest of the directory's files, or the repository's commit.
        layers: The first and the last pooled layer. Layer 0 is the input of layer 1.
        device: "cpu" or "cuda:N".

    Raises:
        CrossemoError: If the weights, the `deep` extra or `device` is unavailable.
        ValueError: If the model's type is unsupported or its weights are incomplete.
    """

    def __init__(self, model: str, revision: str, layers: list[int], device: str = CPU) -> None:
        require_deep_extra()
        check_torch_device(device)
        import torch
        import transformers

        hub_options: dict[str, Any] = {"revision": revision}
        if Path(model).is_absolute():
            if compute_weights_digest(Path(model)) != revision:
                raise CrossemoError(
                    f"{model} is missing or holds other weights than this model was fitted on. "
                    f"Pass {format_argument('features', 'hf:DIRECTORY')} with their location."
                )
            hub_options = {}
        self.layers, self.device = layers, device
        config = transformers.AutoConfig.from_pretrained(
            model, trust_remote_code=False, **hub_options
        )
        if config.model_type not in MODEL_TYPES:
            raise ValueError(f"unsupported model_type {config.model_type}")
        config.num_hidden_layers, config.add_adapter = max(layers[1], 1), False
        self.encoder = _load_encoder(model, config, hub_options).to(device)
        if config.do_stable_layer_norm:
            # It belongs to the last layer of the whole model, whichever is the last here.
            self.encoder.encoder.layer_norm = torch.nn.Identity()
        try:
            self.preprocessor = transformers.Wav2Vec2FeatureExtractor.from_pretrained(
                model, **hub_options
            )
        except OSError as error:
            raise CrossemoError(
                f"Cannot get the preprocessor_config.json of {model}, which scales its audio."
            ) from error

    def extract(self, waveform: Waveform) -> FloatArray:
        """Return the pooled hidden state, of shape (hidden_size,)."""
        import torch

        samples = self.preprocessor(
            waveform, sampling_rate=SAMPLE_RATE, return_tensors="pt"
        ).input_values
        with torch.inference_mode(), limit_torch_threads(1):
            states = self.encoder(samples.to(self.device), output_hidden_states=True).hidden_states
            selected_states = torch.cat(states[self.layers[0] : self.layers[1] + 1])
            pooled = torch.nn.functional.layer_norm(
                selected_states, selected_states.shape[-1:]
            ).mean(dim=(0, 1))
        return pooled.cpu().numpy()


def _load_encoder(model: str, config: Any, hub_options: dict[str, Any]) -> Any:
    import torch
    from transformers import AutoModel, logging

    # It would list every weight of the layers that are left out.
    previous_verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        encoder, loading_info = AutoModel.from_pretrained(
            model, config=config, dtype=torch.float32, output_loading_info=True, **hub_options
        )
    finally:
        logging.set_verbosity(previous_verbosity)
    # Those would be random. The mask's embedding serves only in training.
    if missing_keys := sorted(set(loading_info["missing_keys"]) - {"masked_spec_embed"}):
        raise ValueError(f"its weights lack {missing_keys[0]}")
    return encoder.eval()
