import numpy as np
import pandas as pd
import pytest
from factories import CLASSES, copy_with_changes, make_clusters, write_vector_corpora

import crossemo
from crossemo import CrossemoError


def fill_in_labels(path, target):
    """Fill in a suggested table as its user would."""
    truth = pd.read_csv(target).set_index("path")["emotion"]
    names = [f"{name.split('/')[-2]}/{name.split('/')[-1]}" for name in pd.read_csv(path)["path"]]
    return copy_with_changes(
        path, path.name, lambda table: table.assign(emotion=truth[names].to_numpy())
    )


def test_suggest_fill_in_and_run(corpora, model_file, tmp_path, cli):
    labels_path = tmp_path / "deep" / "todo.csv"
    command = (
        "suggest",
        "--target",
        corpora[1],
        "--model",
        model_file,
        "--count",
        8,
        "--out",
        labels_path,
    )
    assert cli(*command)[0] == 0
    table = pd.read_csv(labels_path)
    assert list(table) == ["path", "start", "end", "speaker", "emotion"]
    assert table["path"].nunique() == 8
    assert table["emotion"].isna().all()
    with pytest.raises(CrossemoError, match="no labels"):
        crossemo.run(corpora[1], model=model_file, labelled=labels_path)

    result = crossemo.run(
        corpora[1], model=model_file, labelled=fill_in_labels(labels_path, corpora[1])
    )
    metrics = result.metrics
    assert (len(result.predictions), metrics["clips"], metrics["unscored"]["trained_on"]) == (
        36,
        28,
        8,
    )
    assert metrics["used_target_labels"] and metrics["speaker_dependent"]
    assert cli(*command)[0] == 2, "a completed table must not be overwritten"
    second_round = crossemo.suggest(
        corpora[1], 99, model=result.model, out=labels_path.with_name("more.csv")
    )
    assert len(second_round) == 28
    assert not set(second_round["path"]) & set(table["path"])


def test_a_random_sample_measures_accuracy_without_changing_it(
    corpora, first_run, model_file, tmp_path
):
    unlabelled = copy_with_changes(
        corpora[1], "unlabelled.csv", lambda t: t.drop(columns="emotion")
    )
    samples = [
        crossemo.suggest(
            unlabelled, 12, model=model_file, random=True, seed=seed, out=tmp_path / "c.csv"
        )
        for seed in (1, 0, 0)
    ]
    assert samples[1].equals(samples[2]) and not samples[0].equals(samples[1])
    result = crossemo.run(
        unlabelled, model=model_file, truth=fill_in_labels(tmp_path / "c.csv", corpora[1])
    )
    assert (result.metrics["clips"], result.metrics["used_target_labels"]) == (12, False)
    assert result.predictions["prediction"].equals(first_run.predictions["prediction"])


def test_labelled_clips_can_add_a_new_class(tmp_path):
    target_clusters = make_clusters(1, shift=0.3, classes=(*CLASSES, "stressed"))
    (source, target), vector_file = write_vector_corpora(
        tmp_path, a=make_clusters(0), b=target_clusters
    )
    labelled = copy_with_changes(target, "few.csv", lambda t: t[t["speaker"] == "01"][::2])
    result = crossemo.run(
        target, source=source, labelled=labelled, features=vector_file, out=tmp_path / "o"
    )
    assert crossemo.load_model(tmp_path / "o/model.crossemo").labels == [*CLASSES, "stressed"]
    assert result.metrics["speaker_disjoint"]["per_class"]["stressed"]["recall"] > 0.8
    assert result.metrics["unadapted"]["per_class"]["stressed"]["recall"] == 0


def test_sentiment_labels_adapt_a_model_of_emotions(tmp_path):
    (source, target), vector_file = write_vector_corpora(
        tmp_path, a=make_clusters(0), b=make_clusters(1, shift=0.3)
    )
    sentiments = {"anger": "negative", "sadness": "negative", "happiness": "positive"}
    labelled = copy_with_changes(target, "few.csv", lambda t: t[:24:2].replace(sentiments))
    result = crossemo.run(
        target, source=source, labelled=labelled, features=vector_file, labels="sentiment"
    )
    np.testing.assert_array_equal(result.model.method.classes_, CLASSES)
    assert result.metrics["uar"] > 0.9
