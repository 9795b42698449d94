import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from factories import make_clusters, make_fast_method, write_vector_corpora
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import crossemo
from crossemo import CrossemoError
from crossemo.data.labels import normalise_label
from crossemo.methods.gaussian import Unadapted
from crossemo.methods.registry import METHODS
from crossemo.model import serialisation


class CustomMethod(Unadapted):
    pass


@pytest.fixture
def vectors(tmp_path):
    return write_vector_corpora(
        tmp_path, a=make_clusters(0, width=40), b=make_clusters(1, width=40)
    )


def rewrite_archive(source, path, transform):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, transform(name, old.read(name)))
    return path


def rewrite_manifest(source, path, transform):
    def transform_member(name, content):
        return json.dumps(transform(json.loads(content))) if name == "model.json" else content

    return rewrite_archive(source, path, transform_member)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_every_method_round_trips_through_a_model_file(vectors, corpora, tmp_path, method):
    method = make_fast_method(method)
    (source, target), vector_file = (corpora, "logmel") if method.takes_frames else vectors
    if method.takes_frames:
        method.set_settings({"epochs": 1})
    labelled = f"{target}::speaker=01" if method.takes_labelled else None
    options = {
        "features": vector_file,
        "method": method,
        "labelled": labelled,
        "labels": "sentiment",
    }
    result = crossemo.run(target, source=source, **options)
    crossemo.save_model(result.model, tmp_path / "m.crossemo")
    loaded = crossemo.load_model(tmp_path / "m.crossemo")
    actual = crossemo.predict(target, model=loaded, features=vector_file)
    expected = result.predictions
    if labelled:
        # The run's table has the human labels in place of the model's own.
        expected = crossemo.predict(target, model=result.model, features=vector_file)
        model_rows = result.predictions.query("label_source == 'model'")
        pd.testing.assert_frame_equal(
            actual.loc[model_rows.index], model_rows.drop(columns="label_source")
        )
    pd.testing.assert_frame_equal(actual, expected)
    assert serialisation.serialise_model(loaded) == (tmp_path / "m.crossemo").read_bytes()
    assert str(tmp_path).encode() not in serialisation.serialise_model(loaded)


def test_damaged_newer_and_oversized_files_are_refused(model_file, tmp_path, monkeypatch):
    invalid_path, original = tmp_path / "bad", model_file.read_bytes()
    for content in b"", original[:-99], original[:9000] + bytes(8) + original[9008:]:
        invalid_path.write_bytes(content.replace(b"arrays/", b"arrayz/", 1))
        with pytest.raises(CrossemoError, match="damaged"):
            crossemo.load_model(invalid_path)
    with pytest.raises(CrossemoError, match="Upgrade"):
        crossemo.load_model(
            rewrite_manifest(model_file, invalid_path, lambda m: m | {"format": 99})
        )
    monkeypatch.setattr(serialisation, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(CrossemoError, match="limit"):
        crossemo.load_model(model_file)


def test_loading_runs_no_code(model_file, tmp_path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    invalid_path = rewrite_archive(
        model_file,
        tmp_path / "a",
        lambda name, content: pickled.getvalue() if "npy" in name else content,
    )
    with pytest.raises(CrossemoError, match="allow_pickle"):
        crossemo.load_model(invalid_path)
    invalid_path = rewrite_manifest(
        model_file, tmp_path / "b", lambda m: m | {"method": m["method"] | {"name": "this:s"}}
    )
    with pytest.raises(CrossemoError, match="never chooses code"):
        crossemo.load_model(invalid_path)


def test_custom_methods_load_only_when_named(vectors, tmp_path):
    (source, target), vector_file = vectors
    options = {"source": source, "features": vector_file, "out": tmp_path / "out"}
    crossemo.run(target, method=CustomMethod(), **options)
    assert isinstance(
        crossemo.load_model(tmp_path / "out/model.crossemo", method=CustomMethod).method,
        CustomMethod,
    )
    result = crossemo.run(target, method=LogisticRegression(), **options)
    assert not (tmp_path / "out/model.crossemo").exists()
    assert any("No model file" in note for note in result.notes)


@pytest.mark.slow
@settings(max_examples=12)
@given(
    names=st.lists(
        st.text('xé"\\$/ 1', min_size=1).map("c{}c".format),
        min_size=2,
        max_size=4,
        unique_by=normalise_label,
    ),
    width=st.integers(1, 20),
    method=st.sampled_from(["mixture", "none", "standardise", "coral"]),
)
def test_any_classes_and_width_round_trip(tmp_path_factory, names, width, method):
    directory = tmp_path_factory.mktemp("model")
    renamed = [
        (X, np.array(names)[np.unique(y, return_inverse=True)[1] % len(names)], speaker_ids)
        for X, y, speaker_ids in (make_clusters(seed, width=width, each=2) for seed in (0, 1))
    ]
    (source, target), vector_file = write_vector_corpora(directory, a=renamed[0], b=renamed[1])
    result = crossemo.run(
        target, source=source, features=vector_file, method=method, out=directory / "out"
    )
    reloaded_predictions = crossemo.predict(
        target, model=directory / "out/model.crossemo", features=vector_file
    )
    pd.testing.assert_frame_equal(reloaded_predictions, result.predictions)


def test_a_format_1_file_loads_and_predicts_as_released(corpora):
    """The fixture is frozen. It has adapted speakers, labelled clips and a label mapping."""
    directory = Path(__file__).parents[1] / "fixtures"
    model = crossemo.load_model(directory / "format-1.crossemo")
    expected = pd.read_csv(directory / "format-1.csv")
    actual = crossemo.predict(corpora[1], model=model)
    assert model.labels == ["negative", "neutral", "positive"]
    assert model.labelled_provenance is not None
    # Processors round a little differently.
    assert np.abs(actual.filter(like="p_") - expected.filter(like="p_")).to_numpy().mean() < 0.02
    assert crossemo.run(corpora[1], model=model).metrics["uar"] > 0.5
