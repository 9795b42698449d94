import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import crossemo
from crossemo.audio.synthesis import Voice, apply_telephone_channel
from crossemo.cli import main
from crossemo.workflows.demo import synthesise_corpus

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSEMO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def real_data():
    """The directory that holds emodb/, crema-d/ and ravdess/."""
    default_directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    directory = Path(os.environ.get("CROSSEMO_TEST_DATA", default_directory))
    if not (directory / "emodb").is_dir():
        pytest.skip("no real audio: set CROSSEMO_TEST_DATA to a directory with emodb/ and crema-d/")
    return directory


@pytest.fixture(scope="session")
def corpora(tmp_path_factory):
    """The tables of two synthetic corpora, each of 3 voices, 4 emotions and 3 takes."""
    directory = tmp_path_factory.mktemp("corpora")
    low_voices = [Voice(pitch) for pitch in (95, 110, 125)]
    high_voices = [Voice(pitch, 1.1) for pitch in (150, 165, 180)]
    source = synthesise_corpus(directory, "studio", low_voices, takes=3)
    target = synthesise_corpus(
        directory, "telephone", high_voices, apply_telephone_channel, takes=3
    )
    return source, target


@pytest.fixture(scope="session")
def first_run(corpora, tmp_path_factory):
    """A finished run from the first synthetic corpus to the second."""
    output_directory = tmp_path_factory.mktemp("run")
    return crossemo.run(
        corpora[1], source=corpora[0], features="whisper-tiny", out=output_directory
    )


@pytest.fixture(scope="session")
def model_file(first_run):
    return first_run.report.with_name("model.crossemo")


@pytest.fixture
def cli(capsys):
    """Run the command line in this process. Returns the exit status, stdout and stderr."""

    def run_cli(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return exit_info.value.code, *capsys.readouterr()

    return run_cli


@pytest.fixture(scope="session")
def start_server(model_file):
    """Start `crossemo serve` on a free loopback port. Returns its address and its process."""
    pytest.importorskip("fastapi")
    processes = []

    def start_process(*options):
        command = [sys.executable, "-m", "crossemo", "serve", "--model", model_file, "--port", "0"]
        processes.append(subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True))
        messages = []
        for line in processes[-1].stderr:
            messages.append(line)
            if line.startswith("Listening on"):
                return line.split()[-1], processes[-1]
        pytest.fail("".join(messages))

    yield start_process
    for process in processes:
        process.kill()
        process.communicate()
