import hashlib
import io
import re
import subprocess
import sys
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from factories import (
    SAMPLE_RATE,
    copy_with_changes,
    make_clusters,
    make_speech,
    write_audio,
    write_vector_corpora,
)

import crossemo
from crossemo.corpora.layouts import LAYOUTS
from crossemo.features.sets import FEATURE_SETS
from crossemo.methods.registry import METHODS


@pytest.mark.slow
def test_demo(tmp_path, cli):
    status, stdout, _ = cli("demo", "--out", tmp_path)
    assert status == 0
    assert str(tmp_path / "report.html") in stdout
    assert "synthetic babble" in (tmp_path / "report.html").read_text("utf-8")
    table = pd.read_csv(tmp_path / "predictions.csv")
    assert "no_speech" not in set(table["prediction"])
    assert np.mean(table["prediction"] == table["emotion"]) > 0.7


def test_list_names_everything(cli):
    status, stdout, _ = cli("list")
    assert status == 0
    assert {*METHODS, *FEATURE_SETS, *LAYOUTS} <= {line.split()[0] for line in stdout.splitlines()}


def test_error_names_a_flag_in_the_cli_and_a_keyword_in_python(cli, tmp_path):
    mapping = {"calm": "neutral", "neutral": "sadness"}
    flags = [f"--map={old}={new}" for old, new in mapping.items()]
    status, _, stderr = cli("bench", "a", "b", *flags, "--out", tmp_path)
    assert status == 2
    assert "Error: --map renames" in stderr
    with pytest.raises(crossemo.CrossemoError, match=r"^mapping renames"):
        crossemo.bench(["a", "b"], mapping=mapping)


def test_help_imports_neither_numpy_nor_pandas():
    code = "import sys, crossemo.cli.commands; print({'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_resolves():
    assert all(getattr(crossemo, name) for name in dir(crossemo))


def test_min_confidence_reaches_each_command(cli, monkeypatch):
    def raise_with_threshold(*arguments, min_confidence, **options):
        raise crossemo.CrossemoError(f"received {min_confidence!r}")

    for name, *arguments in (
        ("run", "--target", "a", "--out", "b"),
        ("predict", "a"),
        ("suggest", "--target", "a", "--count", 1, "--out", "b.csv"),
    ):
        monkeypatch.setattr(crossemo, name, raise_with_threshold)
        assert "received 0.6" in cli(name, *arguments, "--min-confidence", 0.6)[2]
        assert "received None" in cli(name, *arguments)[2]


@pytest.mark.slow
def test_predict_prints_only_data(model_file, tmp_path, cli):
    audio_path = write_audio(tmp_path / "good.wav", make_speech())
    status, stdout, stderr = cli(
        "predict", audio_path, tmp_path / "absent.wav", "--model", model_file
    )
    assert status == 0
    assert pd.read_csv(io.StringIO(stdout))["path"].tolist() == [str(audio_path)]
    assert "absent.wav: file not found" in stderr
    assert cli("predict", tmp_path / "absent.wav", "--model", model_file)[0] == 2


@pytest.mark.slow
def test_reports_are_self_contained_and_keep_text_as_text(tmp_path):
    (a, b), file = write_vector_corpora(tmp_path, a=make_clusters(0), b=make_clusters(1))
    markup = "<script>alert(1)</script>|_&"
    source, target = (
        copy_with_changes(
            t, f"x&_{t.name}", lambda t: t.replace({"01": markup, "anger": markup, "F": markup})
        )
        for t in (a, b)
    )
    reports = [
        crossemo.run(target, source=source, features=file, out=tmp_path / "run").report,
        crossemo.bench([source, target], features=file, out=tmp_path / "bench").report,
    ]
    for page in (report.read_text("utf-8") for report in reports):
        assert "<script" not in page
        assert "&lt;script&gt;" in page
        assert not re.search(r'(src|href)="(?!#|data:)|url\(|@import', page)
    assert r"x\&\_a to x\&\_b" in (tmp_path / "bench/results.tex").read_text()
    assert r"x\&\_a to x\&\_b" in (tmp_path / "bench/results.md").read_text()


@pytest.mark.slow
def test_the_report_of_an_unlabelled_target(corpora, model_file, tmp_path):
    page = crossemo.run(corpora[1].with_suffix(""), model=model_file, out=tmp_path).report
    text = page.read_text("utf-8")
    for part in "Accuracy was not checked", "suggest", "Estimated mix", "trust", "After adaptation":
        assert part in text
    assert "UAR" not in text


@pytest.mark.slow
def test_a_target_with_no_speech_at_all(model_file, tmp_path):
    result = crossemo.run(
        crossemo.Audio(np.zeros(SAMPLE_RATE), SAMPLE_RATE), model=model_file, out=tmp_path
    )
    assert result.predictions["prediction"].tolist() == ["no_speech"]
    assert "No clip holds speech" in result.report.read_text("utf-8")


def test_corpus_check(tmp_path, cli):
    write_audio(tmp_path / "anger/a.wav", make_speech(0))
    write_audio(tmp_path / "sad/copy.wav", make_speech(0))
    write_audio(tmp_path / "sad/b.wav", make_speech(1))
    write_audio(tmp_path / "sad/zeros.wav", np.zeros(2 * SAMPLE_RATE))
    (tmp_path / "sad/empty.wav").touch()
    result = crossemo.check_corpus(tmp_path)
    assert result.speakers_by_class.loc["(all)"].tolist() == [1, 4, 5]
    assert result.clips.set_index("path")["seconds"]["sad/zeros.wav"] == 2
    status, stdout, _ = cli("corpus", "check", tmp_path)
    assert status == 0
    assert "anger/a.wav = sad/copy.wav (different labels)" in stdout
    assert "sad/zeros.wav: silent" in stdout
    assert "sad/empty.wav: the file is empty" in stdout


@pytest.fixture
def mirror(tmp_path):
    with zipfile.ZipFile(tmp_path / "emodb.zip", "w") as archive:
        archive.writestr("wav/03a01Fa.wav", b"audio")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}/emodb.zip"
    server.shutdown()
    server.server_close()


def test_corpus_download(mirror, tmp_path, cli, monkeypatch):
    out = tmp_path / "corpora" / "emodb"
    command = "corpus", "download", "emodb", "--out", out, "--url"
    for address, message in (mirror, "does not match"), (mirror + "x", "Cannot download"):
        status, _, stderr = cli(*command, address)
        assert status == 2
        assert message in stderr
        assert not list(out.parent.iterdir())

    layout = LAYOUTS["emodb"]
    checksum = "md5:" + hashlib.md5((tmp_path / "emodb.zip").read_bytes()).hexdigest()
    monkeypatch.setitem(
        LAYOUTS, "emodb", replace(layout, download=replace(layout.download, checksum=checksum))
    )
    status, _, stderr = cli(*command, mirror)
    assert status == 0
    assert "CC0" in stderr
    assert crossemo.load_corpus(out).table["emotion"].tolist() == ["happiness"]
    assert "not empty" in cli(*command, mirror)[2]
    assert "agreement" in cli("corpus", "download", "iemocap")[2]


def test_without_the_deep_extra_its_parts_say_what_to_install(cli, corpora, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    run_arguments = ["run", "--source", corpora[0], "--target", corpora[1], "--out", tmp_path]
    for command in (
        [*run_arguments, "--method", "afsr"],
        [*run_arguments, "--features", "hf:facebook/wav2vec2-base-960h"],
        ["reproduce", "afsr", *corpora, "--features", "cao2022", "--out", tmp_path],
    ):
        status, _, stderr = cli(*command)
        assert status == 2
        assert 'pip install ".[deep]"' in stderr


@pytest.mark.slow
def test_predict_loads_neither_scikit_learn_nor_scipy(corpora, model_file):
    code = (
        "import sys, crossemo; crossemo.predict(sys.argv[1], model=sys.argv[2]); "
        "print({'sklearn', 'scipy', 'torch'} & set(sys.modules))"
    )
    process = subprocess.run(
        [sys.executable, "-c", code, corpora[1], model_file], capture_output=True
    )
    assert process.stdout.strip() == b"set()"
