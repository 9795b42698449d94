import gzip
import json

import numpy as np
import pytest
from factories import create_empty_files, write_audio

from crossemo import CrossemoError, load_corpus


def write_files(directory, contents):
    for name, content in contents.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        data = (content if isinstance(content, str) else json.dumps(content, indent=2)).encode()
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return path


def load_clips(path, layout):
    """Return each clip's absolute path, start, end, channel, speaker and emotion."""
    corpus = load_corpus(path)
    assert corpus.layout == layout
    labels = corpus.table[["speaker", "emotion"]].to_numpy()
    return [(*region[:4], *row) for region, row in zip(corpus.list_regions(), labels, strict=True)]


@pytest.fixture
def wav_path(tmp_path):
    return str(write_audio(tmp_path / "wav" / "my talk.wav", np.zeros(16000), rate=8000))


def test_kaldi_directory_is_read_with_segments_and_speakers(tmp_path, wav_path, caplog):
    files = {
        "wav.scp": "talk wav/my talk.wav\r\nunused wav/b.wav\r\n",
        "segments": "B-1\ttalk 4.0 -1 1\nA-0 talk 1.0 2.9\n",
        "utt2spk": "B-1 B\nA-0 A\n",
        "utt2emo": "A-0 ang\n",
        "spk2gender": "A f\nB m\n",
        "text": "A-0 good morning\nB-1\n",
    }
    directory = write_files(tmp_path / "data" / "train", files).parent
    expected = [(wav_path, 1.0, 2.9, None, "A", "anger"), (wav_path, 4.0, None, 2, "B", "")]
    assert load_clips(directory, "kaldi") == load_clips(directory / "wav.scp", "kaldi") == expected
    table = load_corpus(directory).table
    assert table[["gender", "text"]].to_numpy().tolist() == [
        ["female", "good morning"],
        ["male", ""],
    ]
    assert "no line in segments (first: unused)" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"wav.scp": "a touch marker |\n"}, "commands are never run"),
        ({"wav.scp": "a audio.ark:12\n"}, "archives"),
        ({"wav.scp": "a a.wav\na b.wav\n"}, "line 2 repeats the id 'a'"),
        ({"wav.scp": "a a.wav\n", "segments": "u b 0 1\n"}, "wav.scp does not list"),
        ({"wav.scp": "a a.wav\n", "segments": "u a 0\n"}, "got 'u a 0'"),
    ],
)
def test_invalid_kaldi_directory_raises_error(tmp_path, monkeypatch, files, message):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, files)
    with pytest.raises(CrossemoError, match=message):
        load_corpus(tmp_path)
    assert not (tmp_path / "marker").exists()


def test_speechbrain_manifests_use_placeholders_and_sample_offsets(tmp_path, wav_path):
    region = {"file": "{data_root}/wav/my talk.wav", "start": 4000, "stop": 8000}
    contents = {
        "save/train.json": {
            "u1": {"wav": region, "spk_id": "A", "emo": "ang"},
            "u2": {"wav": "{data_root}/wav/my talk.wav", "spk_id": "B", "emo": "neu"},
        },
        "save/train.csv": "ID,duration,wav,start,stop,spk_id,emo\n"
        "u1,1,$data_root/wav/my talk.wav,4000,8000,A,ang\nu2,1,wav/my talk.wav,,,B,neu\n",
    }
    write_files(tmp_path, contents)
    for name in contents:
        assert load_clips(tmp_path / name, "speechbrain") == [
            (wav_path, 0.5, 1.0, None, "A", "anger"),
            (wav_path, None, None, None, "B", "neutral"),
        ]


def test_data_root_option_sets_base_directory(tmp_path):
    create_empty_files(tmp_path, "audio/a.wav")
    path = write_files(tmp_path, {"train.json": {"u1": {"wav": "{data_root}/a.wav"}}})
    clips = load_clips(f"{path}::data_root={tmp_path / 'audio'}", "speechbrain")
    assert clips[0][0] == str(tmp_path / "audio" / "a.wav")


def test_emobox_manifest_is_read_as_json_and_json_lines(tmp_path, wav_path):
    record = {"key": "u1", "dataset": "d", "wav": "wav/my talk.wav", "type": "raw", "length": 0.5}
    record |= {"emo": "Angry", "channel": 2, "start_time": 0.25, "end_time": 0.75}
    for name, content in ("data/d/d.jsonl", [record]), ("data/d/d.json", {"u1": record}):
        path = write_files(tmp_path, {name: content})
        assert load_clips(path, "emobox") == [(wav_path, 0.25, 0.75, None, "", "anger")]
    with pytest.raises(CrossemoError, match="type 'feature'"):
        load_corpus(write_files(tmp_path, {"d.jsonl": [record | {"type": "feature"}]}))


RECORDING = {
    "id": "talk",
    "sources": [{"type": "file", "channels": [0, 1], "source": "wav/my talk.wav"}],
    "sampling_rate": 8000,
    "num_samples": 104000,
    "duration": 13.0,
}
SUPERVISION = {"id": "u", "recording_id": "talk", "start": 4.0, "duration": 2.0, "channel": 1}
SUPERVISION |= {"speaker": "B", "custom": {"emotion": "sad"}}
CUT = {"id": "c", "start": 3.0, "duration": 5.0, "channel": 1, "recording": RECORDING}
CUT |= {"supervisions": [SUPERVISION | {"start": 1.0}], "type": "MonoCut"}


def test_lhotse_cuts_and_supervisions_give_times_in_the_recording(tmp_path, wav_path):
    contents = {
        "manifests/x_recordings_dev.jsonl.gz": [RECORDING],
        "manifests/x_supervisions_dev.jsonl.gz": [SUPERVISION],
        "manifests/cuts.jsonl": [CUT],
    }
    write_files(tmp_path, contents)
    for name in contents:
        assert load_clips(tmp_path / name, "lhotse") == [(wav_path, 4.0, 6.0, 2, "B", "sadness")]
    path = write_files(tmp_path, {"recordings.jsonl": [RECORDING]})
    assert load_clips(path, "lhotse") == [(wav_path, None, None, None, "", "")]
    path = write_files(tmp_path, {"cuts.jsonl": [CUT | {"supervisions": []}]})
    assert load_clips(path, "lhotse") == [(wav_path, 3.0, 8.0, 2, "", "")]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (RECORDING | {"sources": [{"type": "command", "channels": [0], "source": "x"}]}, "never"),
        (RECORDING | {"transforms": [{"name": "Speed"}]}, "Speed"),
        (RECORDING | {"sources": [{"type": "file"}]}, "lacks the field 'channels'"),
        ({"id": "m", "tracks": [], "type": "MixedCut"}, "MixedCut 'm'"),
        (SUPERVISION, "need a manifest of recordings"),
    ],
)
def test_unsupported_lhotse_record_raises_error(tmp_path, record, message):
    with pytest.raises(CrossemoError, match=message):
        load_corpus(write_files(tmp_path, {"manifest.jsonl": [record]}))
