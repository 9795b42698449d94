import numpy as np
import pandas as pd
import pytest
from factories import (
    copy_with_changes,
    make_clusters,
    make_speech,
    write_audio,
    write_vector_corpora,
)

import crossemo
from crossemo.audio.decode import read_blocks
from crossemo.data.recording import Region


@pytest.fixture
def vectors(tmp_path):
    (a, b), vector_file = write_vector_corpora(tmp_path, a=make_clusters(0), b=make_clusters(1))
    return a, b, vector_file


def test_the_same_id_in_two_corpora_is_two_people(vectors):
    a, b, vector_file = vectors
    result = crossemo.run(b, source=a, features=vector_file)
    assert not result.metrics["speaker_dependent"]
    assert any("different people" in note for note in result.notes)
    joined = [
        copy_with_changes(t, f"same-{t.name}", lambda t: t.assign(corpus="study")) for t in (a, b)
    ]
    assert crossemo.run(joined[1], source=joined[0], features=vector_file).metrics[
        "speaker_dependent"
    ]


def test_shared_speakers_are_flagged_and_disjoint_scores_are_reported(vectors, tmp_path):
    a, _, vector_file = vectors
    train = copy_with_changes(a, "train.csv", lambda t: t[t["speaker"] < "03"][::2])
    test = copy_with_changes(a, "test.csv", lambda t: t[t["speaker"] > "01"][1::2])
    result = crossemo.run(test, source=train, features=vector_file, out=tmp_path / "out")
    metrics = result.metrics
    assert (metrics["speaker_dependent"], metrics["clips"]) == (True, 36)
    assert list(metrics["speaker_disjoint"]["per_speaker"]) == ["03", "04"]
    assert "speaker-dependent" in result.report.read_text("utf-8")
    cell = crossemo.bench([train, test], features=vector_file, methods="mixture").results.iloc[0]
    assert cell["speaker_dependent"]
    assert cell["disjoint_uar"] == pytest.approx(metrics["speaker_disjoint"]["uar"])


def test_a_copy_in_another_format_is_left_out_of_the_score(corpora, model_file, tmp_path):
    (waveform,) = read_blocks(Region(str(corpora[0].parent / "studio/voice1-anger-1.wav")))
    copy = write_audio(tmp_path / "renamed.flac", np.pad(waveform, 999), codec="flac")
    extra = pd.DataFrame({"path": [str(copy)], "emotion": "anger"})
    target = copy_with_changes(corpora[1], "leaky.csv", lambda t: pd.concat([t, extra]))
    result = crossemo.run(target, model=model_file)
    assert (len(result.predictions), result.metrics["clips"]) == (37, 36)
    assert result.metrics["unscored"]["trained_on"] == 1
    assert any("trained on that audio" in note for note in result.notes)
    cells = crossemo.bench([corpora[0], target], features="whisper-tiny", methods="none").results
    assert cells["trained_on_clips"].tolist() == [1, 1]


def test_overlapping_segments_of_one_recording(tmp_path):
    write_audio(
        tmp_path / "talk.wav", np.concatenate([make_speech(n, 3)[:32000] for n in range(6)])
    )

    def make_table(starts):
        rows = {"path": str(tmp_path / "talk.wav"), "start": starts, "end": np.add(starts, 2)}
        return pd.DataFrame(rows).assign(emotion=["anger", "sadness"] * (len(starts) // 2))

    metrics = crossemo.run(
        make_table([3, 4, 6, 8]), source=make_table([0, 2]), features="whisper-tiny"
    ).metrics
    assert (metrics["unscored"]["trained_on"], metrics["clips"]) == (1, 3)
    assert metrics["speaker_dependent"]


def test_scoring_on_the_training_corpus_gives_no_uar(corpora, model_file, tmp_path):
    result = crossemo.run(corpora[0], model=model_file, out=tmp_path)
    assert np.isnan(result.metrics["uar"])
    assert result.metrics["trained_on"]["clips"] == 36
    assert "trained on these very clips" in result.report.read_text("utf-8")
