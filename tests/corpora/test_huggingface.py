import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpus_helpers import load_rows
from factories import create_empty_files, make_speech, write_audio

from crossemo import load_corpus
from crossemo.audio.decode import read_blocks


def test_audio_folder_reads_metadata_of_each_split(tmp_path):
    create_empty_files(tmp_path, "train/a.wav", "test/a.wav")
    (tmp_path / "train/metadata.csv").write_text("file_name,label\na.wav,angry\n")
    (tmp_path / "test/metadata.csv").write_text("file_name,label\na.wav,sad\n")
    assert load_rows(tmp_path, "path", "emotion", "split", layout="audiofolder") == [
        ("test/a.wav", "sadness", "test"),
        ("train/a.wav", "anger", "train"),
    ]


@pytest.fixture
def wav_contents(tmp_path):
    """The bytes of two files, of 1 s and 2 s."""
    paths = [
        write_audio(tmp_path / f"{n}.wav", np.resize(make_speech(n), n * 16000)) for n in (1, 2)
    ]
    contents = [path.read_bytes() for path in paths]
    for path in paths:
        path.unlink()
    return contents


def count_samples(corpus):
    return [sum(map(len, read_blocks(region))) for region in corpus.list_regions()]


def write_shard(path, contents, names, label_codes=(1, 0)):
    cells = [
        {"bytes": content, "path": name} for content, name in zip(contents, names, strict=True)
    ]
    features = {"label": {"_type": "ClassLabel", "names": ["neutral", "angry"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table({"audio": cells, "label": label_codes}, metadata=metadata), path)
    return path


@pytest.mark.parametrize(
    ("names", "expected_paths"),
    [
        (["a.wav", "b.wav"], ["a.wav", "b.wav"]),
        ([None, None], ["audio#1", "audio#2"]),
        (["a.wav", "a.wav"], ["a.wav#1", "a.wav#2"]),
    ],
)
def test_parquet_audio_is_read_from_embedded_bytes(tmp_path, wav_contents, names, expected_paths):
    corpus = load_corpus(write_shard(tmp_path / "train.parquet", wav_contents, names))
    assert corpus.table["path"].tolist() == expected_paths
    assert corpus.table["emotion"].tolist() == ["anger", "neutral"]
    assert count_samples(corpus) == [16000, 32000]
    regions = pickle.loads(pickle.dumps(corpus.list_regions()))
    assert [str(region.source) for region in regions] == expected_paths


def test_binary_column_and_sample_arrays_are_audio(tmp_path, wav_contents):
    frame = pd.DataFrame({"file": ["a", "b"], "speech": wav_contents})
    arrays = [{"array": np.zeros(n * 8000), "sampling_rate": 8000} for n in (1, 2)]
    for table in frame, pd.DataFrame({"audio": arrays}):
        table.to_parquet(tmp_path / "t.parquet")
        assert count_samples(load_corpus(tmp_path / "t.parquet")) == [16000, 32000]


def test_audio_cell_without_bytes_names_a_file(tmp_path, wav_contents):
    (tmp_path / "a.wav").write_bytes(wav_contents[0])
    path = write_shard(tmp_path / "t.parquet", [None, wav_contents[1]], ["a.wav", "b.wav"], (-1, 0))
    assert count_samples(load_corpus(path)) == [16000, 32000]
    assert load_corpus(path).table["emotion"].tolist() == ["", "neutral"]


def test_directory_of_shards_has_splits_and_unique_paths(tmp_path, wav_contents):
    for split in "train", "test":
        write_shard(tmp_path / "data" / f"{split}-00000.parquet", wav_contents, [None, f"{split}"])
    assert load_rows(tmp_path, "split", "path", layout="shards") == [
        ("test", "data/test-00000.parquet/audio#1"),
        ("test", "test"),
        ("train", "data/train-00000.parquet/audio#1"),
        ("train", "train"),
    ]


@pytest.mark.slow
def test_dataset_object_is_read_in_its_row_order(tmp_path, wav_contents):
    datasets = pytest.importorskip("datasets")
    path = write_shard(tmp_path / "t.parquet", wav_contents, ["a.wav", "b.wav"])
    features = {"audio": datasets.Audio(), "label": datasets.ClassLabel(names=["neutral", "angry"])}
    info = datasets.DatasetInfo(features=datasets.Features(features))
    dataset = datasets.Dataset(pq.read_table(path).replace_schema_metadata(), info).select([1, 0])
    datasets.DatasetDict(train=dataset).save_to_disk(tmp_path / "saved")
    for value in dataset, datasets.DatasetDict(train=dataset), tmp_path / "saved":
        corpus = load_corpus(value)
        assert corpus.table["emotion"].tolist() == ["neutral", "anger"]
        assert count_samples(corpus) == [32000, 16000]
    assert corpus.table["split"].tolist() == ["train", "train"]


def test_binary_column_that_is_not_audio_is_metadata(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    corpus = load_corpus(pd.DataFrame({"path": ["a.wav"], "thumbnail": [b"not audio"]}))
    assert corpus.list_regions()[0].source == str(tmp_path / "a.wav")
    assert corpus.table["thumbnail"].tolist() == ["<9 bytes>"]
