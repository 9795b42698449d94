"""The `hf:` feature sets."""

import shutil

import numpy as np
import pandas as pd
import pytest
from factories import SAMPLE_RATE, make_speech

import crossemo
from crossemo import CrossemoError
from crossemo.features.sets import resolve_feature_set

torch = pytest.importorskip("torch", reason="needs the 'deep' extra")
transformers = pytest.importorskip("transformers", reason="needs the 'deep' extra")
pytestmark = pytest.mark.slow
PUBLISHED_MODEL = "facebook/wav2vec2-base-960h"


def save_random_model(directory, model_type="hubert", **settings):
    """Write a small model with random weights, as `save_pretrained` leaves one."""
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        model_type, num_hidden_layers=6, conv_dim=[8] * 7, **sizes, **settings
    )
    model = transformers.AutoModel.from_config(config)
    torch.nn.init.normal_(model.encoder.layer_norm.weight)
    model.save_pretrained(directory)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(directory)
    return directory


def compute_reference_vector(model, first, last):
    encoder, outputs = transformers.AutoModel.from_pretrained(model).eval(), []
    for layer in encoder.encoder.layers[first - 1 : last]:
        layer.register_forward_hook(
            lambda _, __, y: outputs.append(y[0] if type(y) is tuple else y)
        )
    with torch.no_grad():
        encoder(
            torch.tensor(
                (make_speech() - make_speech().mean()) / np.sqrt(make_speech().var() + 1e-7)
            )[None]
        )
    states = torch.cat(outputs)
    return torch.nn.functional.layer_norm(states, states.shape[-1:]).mean(dim=(0, 1))


def test_a_published_model_is_pinned_and_gives_its_middle_layers():
    features = resolve_feature_set(f"hf:{PUBLISHED_MODEL}")
    assert features.settings["layers"] == [5, 8]
    assert len(features.settings["revision"]) == 40
    expected = compute_reference_vector(PUBLISHED_MODEL, 5, 8)
    np.testing.assert_allclose(
        features.load_extractor().extract(make_speech()), expected, atol=1e-4
    )


@pytest.mark.parametrize("model_type", ["wav2vec2", "hubert", "wavlm"])
@pytest.mark.parametrize("stable", [False, True])
def test_each_model_type_gives_the_chosen_layers_of_the_whole_model(tmp_path, model_type, stable):
    directory = save_random_model(tmp_path, model_type, do_stable_layer_norm=stable)
    for choice, layers in ("", (3, 4)), ("::layers=2", (2, 2)), ("::Layers = 1-6", (1, 6)):
        result = (
            resolve_feature_set(f"hf:{directory}{choice}").load_extractor().extract(make_speech())
        )
        np.testing.assert_allclose(result, compute_reference_vector(directory, *layers), atol=1e-4)


def test_a_model_follows_its_weights_to_another_directory_but_takes_no_others(corpora, tmp_path):
    first, moved, other = (
        save_random_model(tmp_path / "a"),
        tmp_path / "b",
        save_random_model(tmp_path / "c"),
    )
    result = crossemo.run(corpora[1], source=corpora[0], features=f"hf:{first}", out=tmp_path / "o")
    model = tmp_path / "o/model.crossemo"
    shutil.move(first, moved)
    again = crossemo.predict(corpora[1], model=model, features=f"hf:{moved}")
    pd.testing.assert_frame_equal(again, result.predictions)
    with pytest.raises(CrossemoError, match="The model takes"):
        crossemo.predict(corpora[1], model=model, features=f"hf:{other}")
    resolve_feature_set(f"hf:{other}").load_extractor()  # Evicts the first extractor.
    with pytest.raises(CrossemoError, match="is missing or holds other weights"):
        crossemo.predict(make_speech(9), sample_rate=SAMPLE_RATE, model=model)


def test_wrong_layers_directories_and_types_are_rejected(tmp_path):
    directory = save_random_model(tmp_path / "a")
    transformers.BertConfig().save_pretrained(tmp_path / "text")
    for name, message in {
        f"{directory}::layers=7": "from 0 to 6",
        f"{directory}::layers=4-2": "from 0 to 6",
        f"{directory}::depth=2": "as in ::layers=5-8",
        tmp_path: "no usable config.json",
        tmp_path / "text": "model_type 'bert'",
        tmp_path / "no/such/directory": "is not a directory",
    }.items():
        with pytest.raises(CrossemoError, match=message):
            resolve_feature_set(f"hf:{name}")


def test_weights_that_do_not_fill_the_model_are_rejected(tmp_path):
    directory = save_random_model(tmp_path)
    config = directory / "config.json"
    config.write_text(config.read_text().replace('layers": 6', 'layers": 12'))
    with pytest.raises(CrossemoError, match="weights lack"):
        resolve_feature_set(f"hf:{directory}").load_extractor()
