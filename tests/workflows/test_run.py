import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from factories import (
    CLASSES,
    SAMPLE_RATE,
    copy_with_changes,
    make_clusters,
    make_speech,
    write_audio,
    write_vector_corpora,
)
from sklearn.metrics import recall_score

import crossemo
from crossemo import CrossemoError

PROBABILITY_COLUMNS = [f"p_{name}" for name in CLASSES]


@pytest.fixture
def vectors(tmp_path):
    (source, target), vector_file = write_vector_corpora(
        tmp_path, a=make_clusters(0), b=make_clusters(1, shift=0.5)
    )
    return source, target, vector_file


def test_every_output_is_written_and_they_agree(first_run):
    output_directory = first_run.report.parent
    assert {path.name for path in output_directory.glob("[!.]*")} == {
        "predictions.csv", "metrics.json", "report.html", "model.crossemo", "run.json",
        "summary.csv", "unadapted.csv",
    }  # fmt: skip
    table = pd.read_csv(output_directory / "predictions.csv")
    leading_columns = ["path", "start", "end", "speaker", "prediction", "confidence"]
    assert list(table) == [*leading_columns, *PROBABILITY_COLUMNS, "emotion", "corpus"]
    assert table["path"][0] == "telephone/voice1-anger-1.wav"
    np.testing.assert_allclose(table[PROBABILITY_COLUMNS].sum(axis=1), 1, atol=1e-5)
    assert table["confidence"].equals(table[PROBABILITY_COLUMNS].max(axis=1))
    metrics = json.loads((output_directory / "metrics.json").read_text())
    assert metrics["uar"] == pytest.approx(
        recall_score(table["emotion"], table["prediction"], average="macro")
    )
    assert metrics["intervals"]["uar"][0] <= metrics["uar"] <= metrics["intervals"]["uar"][1]
    assert set(metrics["unadapted"]["per_class"]) == set(CLASSES)
    assert metrics["transductive"] and not metrics["speaker_dependent"]
    run_metadata = json.loads((output_directory / "run.json").read_text())
    assert (run_metadata["seed"], run_metadata["method"]) == (0, "mixture")
    assert len(run_metadata["features"]["settings"]["revision"]) == 40


@pytest.mark.parametrize(
    "transform",
    [
        lambda t: t.assign(emotion=t["emotion"].sample(frac=1, random_state=0).to_numpy()),
        lambda t: t.drop(columns="emotion"),
        lambda t: t.assign(emotion=t["emotion"].replace({"anger": "boredom", "sadness": ""})),
    ],
    ids=["shuffled", "deleted", "other classes"],
)
def test_the_targets_labels_change_no_prediction(corpora, first_run, transform):
    target = copy_with_changes(corpora[1], "changed.csv", transform)
    result = crossemo.run(target, source=corpora[0], features="whisper-tiny")
    pd.testing.assert_frame_equal(
        result.predictions[PROBABILITY_COLUMNS], first_run.predictions[PROBABILITY_COLUMNS]
    )


@pytest.mark.slow
def test_crema_d_to_emodb(real_data, tmp_path, cli):
    source, target = real_data / "crema-d", real_data / "emodb"
    status, _, stderr = cli("run", "--source", source, "--target", target, "--out", tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert status == 0
    assert metrics["uar"] >= 0.9 > metrics["unadapted"]["uar"]
    assert metrics["unscored"]["other_class"] == 81
    assert "boredom 81" in stderr

    emodb = crossemo.load_corpus(target)
    labelled = pd.read_csv(tmp_path / "predictions.csv")
    assert len(labelled) == len(emodb)
    emodb.table["emotion"] = emodb.table["emotion"].sample(frac=1, random_state=0).to_numpy()
    shuffled = crossemo.run(emodb, source=source).predictions
    assert shuffled["prediction"].tolist() == labelled["prediction"].tolist()
    single_predictions = crossemo.predict(
        target / labelled["path"][7], model=tmp_path / "model.crossemo"
    )
    assert single_predictions["confidence"][0] == pytest.approx(labelled["confidence"][7], abs=1e-5)


@pytest.mark.slow
def test_a_saved_model_in_a_new_process_is_independent_of_the_batch(model_file, tmp_path):
    files = [write_audio(tmp_path / f"{n}.wav", make_speech(20 + n)) for n in range(4)]
    command = [sys.executable, "-m", "crossemo", "predict", *files, "--model", model_file]
    subprocess.run([*command, "--out", tmp_path / "all.csv"], check=True)
    batch_predictions = pd.read_csv(tmp_path / "all.csv")
    single_predictions = pd.concat([crossemo.predict(path, model=model_file) for path in files])
    assert single_predictions["prediction"].tolist() == batch_predictions["prediction"].tolist()
    np.testing.assert_allclose(
        single_predictions[PROBABILITY_COLUMNS], batch_predictions[PROBABILITY_COLUMNS], atol=2e-6
    )


def test_the_saved_model_repeats_the_runs_predictions(corpora, first_run, model_file):
    pd.testing.assert_frame_equal(
        crossemo.predict(corpora[1], model=model_file), first_run.predictions
    )


def test_a_saved_model_adapts_from_its_source_statistics(corpora, first_run, model_file):
    adapted_model = crossemo.run(corpora[0], model=model_file).model
    readapted = crossemo.run(corpora[1], model=adapted_model)
    np.testing.assert_allclose(
        readapted.predictions[PROBABILITY_COLUMNS],
        first_run.predictions[PROBABILITY_COLUMNS],
        atol=1e-4,
    )
    unadapted_metrics = crossemo.run(corpora[1], model=model_file, method="none").metrics
    assert unadapted_metrics["confusion"] == first_run.metrics["unadapted"]["confusion"]
    assert not unadapted_metrics["transductive"]


def test_results_are_independent_of_the_corpus_directory(corpora, tmp_path):
    shutil.copytree(corpora[0].parent, tmp_path / "copy")
    results = []
    for directory in corpora[0].parent, tmp_path / "copy":
        source, target = (
            copy_with_changes(
                directory / table.name, f"unnamed-{table.name}", lambda t: t.drop(columns="corpus")
            )
            for table in corpora
        )
        results.append(crossemo.run(target, source=source, features="whisper-tiny"))
    pd.testing.assert_frame_equal(*(result.predictions for result in results))
    assert results[0].metrics == results[1].metrics


def test_arrays_and_data_frames(model_file):
    single = crossemo.predict(make_speech(3), sample_rate=SAMPLE_RATE, model=model_file)
    audio = [crossemo.Audio(make_speech(n), SAMPLE_RATE, f"take {n}") for n in (2, 3)]
    table = crossemo.predict(pd.DataFrame({"path": audio, "room": [1, 2]}), model=model_file)
    assert table[["path", "room"]].to_numpy().tolist() == [["take 2", "1"], ["take 3", "2"]]
    np.testing.assert_allclose(
        table[PROBABILITY_COLUMNS][1:], single[PROBABILITY_COLUMNS], atol=2e-6
    )


def test_unreadable_silent_and_long_clips(model_file, tmp_path, cli):
    write_audio(tmp_path / "good.wav", make_speech())
    write_audio(tmp_path / "silent.wav", np.zeros(SAMPLE_RATE))
    write_audio(
        tmp_path / "long.wav",
        np.concatenate([make_speech(1), np.zeros(33 * SAMPLE_RATE), make_speech(2)]),
    )
    (tmp_path / "broken.wav").write_bytes(b"nonsense" * 99)
    names = "good.wav", "silent.wav", "long.wav", "broken.wav", "absent.wav"
    pd.DataFrame({"path": names, "prediction": "mine"}).to_csv(tmp_path / "t.csv", index=False)
    output_directory = tmp_path / "out"
    status, stdout, stderr = cli(
        "run", "--target", tmp_path / "t.csv", "--model", model_file, "--out", output_directory
    )
    assert status == 0
    assert "skipped 2 clips" in stderr
    assert "not checked" in stdout
    assert pd.read_csv(output_directory / "skipped.csv")["path"].tolist() == [
        "broken.wav",
        "absent.wav",
    ]
    table = pd.read_csv(output_directory / "predictions.csv")
    assert table["path"].tolist() == ["good.wav", "silent.wav", "long.wav", "long.wav"]
    assert table["prediction"][1] == "no_speech"
    assert table["start"][3] > 34
    assert set(table["given_prediction"]) == {"mine"}
    assert not (output_directory / "metrics.json").exists()


def test_sentiment_fits_emotions_and_then_merges(vectors):
    source, target, vector_file = vectors
    emotions = crossemo.run(target, source=source, features=vector_file).predictions
    merged = crossemo.run(target, source=source, features=vector_file, labels="sentiment")
    assert merged.model.labels == ["negative", "neutral", "positive"]
    unbalanced_model = replace(merged.model, balances_sentiments=False)
    sums = crossemo.predict(target, model=unbalanced_model, features=vector_file)
    np.testing.assert_allclose(
        sums["p_negative"], emotions["p_anger"] + emotions["p_sadness"], atol=1e-5
    )
    # Balancing removes part of the prior that the two negative classes add up to.
    differences = merged.predictions["p_negative"] - sums["p_negative"]
    assert differences.max() <= 0
    assert differences.min() < -1e-3
    assert merged.metrics["per_class"]["negative"]["clips"] == 48
    assert any("merged 72" in note for note in merged.notes)


def test_labels_restricts_and_mapping_merges_classes(vectors):
    source, target, vector_file = vectors
    full_model = crossemo.run(target, source=source, features=vector_file).model
    for origin in {"source": source}, {"model": full_model}:
        options = {"labels": "sad,neutral", "mapping": {"angry": "sad"}, "features": vector_file}
        result = crossemo.run(target, **origin, **options)
        assert set(result.predictions["prediction"]) == {"neutral", "sadness"}
        assert (result.metrics["clips"], result.metrics["unscored"]["other_class"]) == (72, 24)
    restricted = crossemo.predict(
        target, model=full_model, features=vector_file, labels=["anger", "neutral"]
    )
    np.testing.assert_allclose(restricted["p_anger"] + restricted["p_neutral"], 1, atol=1e-5)


def test_a_stated_class_mix_reaches_the_method(vectors, cli, tmp_path):
    source, target, vector_file = vectors
    mix = "class_mix=negative:0.2,Neutral:0.7,positive:0.1"
    options = (
        "--labels",
        "sentiment",
        "--set",
        mix,
        "--features",
        vector_file,
        "--out",
        tmp_path / "out",
    )
    assert cli("run", "--source", source, "--target", target, *options)[0] == 0
    settings = json.loads((tmp_path / "out/run.json").read_text())["settings"]
    assert settings["class_mix"] == {"anger": 0.1, "sadness": 0.1, "neutral": 0.7, "happiness": 0.1}
    partial = crossemo.run(
        target, source=source, features=vector_file, settings={"class_mix": {"neutral": 0.7}}
    )
    np.testing.assert_allclose(partial.model.method.class_mix_, [0.1, 0.1, 0.7, 0.1])


def test_invalid_arguments_give_one_message_and_status_2(vectors, cli, tmp_path, model_file):
    source, target, vector_file = vectors
    disjoint = copy_with_changes(target, "disjoint.csv", lambda t: t.assign(emotion="stressed"))
    unlabelled = copy_with_changes(source, "unlabelled.csv", lambda t: t.drop(columns="emotion"))
    misspelt = copy_with_changes(
        source, "misspelt.csv", lambda t: t.replace({"neutral": "nuetral"})
    )
    common_arguments = "--source", source, "--features", vector_file
    for arguments, message in [
        ((*common_arguments, "--target", disjoint), "no class in common"),
        (
            ("--source", misspelt, "--features", vector_file, "--target", target),
            "Did you mean 'neutral'",
        ),
        (
            ("--source", source, "--target", target, "--features", "whisper-tiny"),
            "No clip of b can be used",
        ),
        (("--source", unlabelled, "--target", target), "no labels to learn from"),
        ((*common_arguments, "--target", tmp_path / "nowhere"), "does not exist"),
        ((*common_arguments, "--target", target, "--method", "corral"), "Did you mean 'coral'"),
        (
            (*common_arguments, "--target", target, "--labels", "anger,fear"),
            "Unknown class in --labels 'fear'",
        ),
        ((*common_arguments, "--target", target, "--map", "anger"), "takes a name"),
        ((*common_arguments, "--target", target, "--set", "shrinkage=7"), "at most 1"),
        ((*common_arguments, "--target", target, "--model", model_file), "not both"),
        (
            (*common_arguments, "--target", target, "--method", "none", "--labelled", target),
            "cannot use",
        ),
        (("--target", target, "--model", model_file, "--method", "coral"), "Give --source"),
        (
            ("--target", target, "--model", model_file, "--features", "is09"),
            "takes whisper-tiny, not is09",
        ),
        (("--target", target, "--model", source), "not a crossemo model"),
    ]:
        status, stdout, stderr = cli("run", *arguments, "--out", tmp_path / "out")
        assert (status, stdout) == (2, ""), message
        assert message in stderr.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_out_replaces_only_what_crossemo_wrote(vectors, tmp_path):
    source, target, vector_file = vectors
    options = {"source": source, "features": vector_file, "out": tmp_path / "out"}
    crossemo.run(target, **options)
    crossemo.run(
        copy_with_changes(target, "unlabelled.csv", lambda t: t.drop(columns="emotion")), **options
    )
    assert not (tmp_path / "out/metrics.json").exists()
    (tmp_path / "out/predictions.csv").write_text("corrected by hand")
    with pytest.raises(CrossemoError, match="has been edited"):
        crossemo.run(target, **options)
    assert (tmp_path / "out/predictions.csv").read_text() == "corrected by hand"


@pytest.mark.slow
def test_the_opensmile_licence_follows_its_features(corpora, tmp_path):
    result = crossemo.run(corpora[1], source=corpora[0], features="egemaps", out=tmp_path)
    assert "non-commercial" in result.report.read_text("utf-8")
    assert b"non-commercial" in (tmp_path / "model.crossemo").read_bytes()
