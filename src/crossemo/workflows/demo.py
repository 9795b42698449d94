"""The main job, and a small study, on audio that is synthesised on the spot."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crossemo.audio.synthesis import (
    Prosody,
    Voice,
    apply_telephone_channel,
    encode_wav,
    synthesise_speech,
)
from crossemo.core.files import PathLike
from crossemo.core.outputs import OutputDirectory
from crossemo.core.progress import collect_warnings, record_warning, show_progress
from crossemo.data.recording import SAMPLE_RATE, Waveform
from crossemo.data.turns import Turn
from crossemo.features.sets import DEFAULT_FEATURES
from crossemo.formats.annotations import encode_turns
from crossemo.formats.tables import encode_csv
from crossemo.workflows.run.job import RunResult, run

if TYPE_CHECKING:
    from crossemo.workflows.study.job import StudyResult

#: Caricatures, which only have to differ from each other.
MANNERS = {
    "anger": Prosody(pitch=1.25, melody=2.0, tempo=5.6, effort=0.95),
    "happiness": Prosody(pitch=1.45, melody=4.0, tempo=4.8, effort=0.6),
    "neutral": Prosody(pitch=1.0, melody=1.3, tempo=4.4, effort=0.4),
    "sadness": Prosody(pitch=0.9, melody=0.5, tempo=3.0, effort=0.1),
}
_LOW_VOICES = [Voice(95, 0.95), Voice(110, 1.0), Voice(120, 0.98), Voice(130, 1.04)]
_HIGH_VOICES = [Voice(150, 1.08), Voice(165, 1.12), Voice(175, 1.1), Voice(190, 1.15)]
#: The mean number of sad answers in an interview of each group, at each visit.
_SAD_ANSWER_COUNTS = {"control": (4, 4), "music": (4, 1)}
_ANSWER_COUNT, _PARTICIPANT_COUNT = 6, 12


@dataclass(frozen=True, eq=False)
class DemoResult(RunResult):
    """The result of the demo's run, with that of its study as `study`."""

    study: StudyResult


def demo(out: PathLike = "crossemo-demo", *, features: str = DEFAULT_FEATURES) -> DemoResult:
    """Adapt from low synthetic voices in a studio to high ones on a telephone, and run a study.

    The study has two groups and two visits, and one group sounds less sad at the second.

    Args:
        out: A directory for the audio and the run's results. The study's are in `study/results`.
        features: A feature set's name.

    Returns:
        The results of the run and of the study.

    Raises:
        CrossemoError: If `features` is unknown, or `out` is in use or holds edited outputs.
    """
    from crossemo.workflows.study.job import study

    directory = Path(out).expanduser()
    source = synthesise_corpus(directory, "synthetic-studio", _LOW_VOICES)
    target = synthesise_corpus(
        directory, "synthetic-telephone", _HIGH_VOICES, apply_telephone_channel
    )
    with collect_warnings():
        record_warning(
            "Both corpora are synthetic babble. The scores show that the pipeline works, and say "
            "nothing about real speech."
        )
        result = run(target, source=source, features=features, out=directory)

    directory /= "study"
    synthesise_study(directory)
    run(
        directory / "interviews",
        model=result.model,
        turns=directory / "turns",
        without="interviewer",
        out=directory / "run",
    )
    with collect_warnings():
        record_warning("The interviews are synthetic babble, with a difference built in.")
        study_result = study(
            directory / "run",
            sheet=directory / "sheet.csv",
            pattern="{participant}_{visit}",
            by=["group", "visit"],
            out=directory / "results",
        )
    return DemoResult(**vars(result), study=study_result)


def synthesise_study(directory: Path) -> None:
    """Write `interviews/`, their `turns/` and the participants' `sheet.csv` into `directory`."""
    rng = np.random.default_rng(0)
    question = synthesise_speech(_HIGH_VOICES[-1], MANNERS["neutral"], rng, seconds=1)
    files, rows = {}, []
    with show_progress("Making interviews", _PARTICIPANT_COUNT) as advance:
        for index in range(_PARTICIPANT_COUNT):
            participant, group = f"P{index + 1:02}", list(_SAD_ANSWER_COUNTS)[index % 2]
            voice = Voice(rng.uniform(95, 140), rng.uniform(0.95, 1.05))
            rows.append((participant, group))
            for visit, mean_count in enumerate(_SAD_ANSWER_COUNTS[group], 1):
                emotions = rng.choice(list(MANNERS)[:3], _ANSWER_COUNT, p=[0.2, 0.2, 0.6])
                emotions[: mean_count + rng.integers(-1, 2)] = "sadness"
                answers = [
                    synthesise_speech(voice, MANNERS[emotion], rng)
                    for emotion in rng.permutation(emotions)
                ]
                sounds = [sound for answer in answers for sound in (question, answer)]
                ends = np.cumsum([len(sound) for sound in sounds]) / SAMPLE_RATE
                speakers = ["interviewer", "participant"] * _ANSWER_COUNT
                turns = list(map(Turn, [0.0, *ends[:-1]], ends, speakers, strict=True))
                name = f"{participant}_{visit}"
                files[f"interviews/{name}.wav"] = encode_wav(np.concatenate(sounds))
                files[f"turns/{name}.rttm"] = encode_turns(turns, "rttm", f"{name}.wav")
            advance(1)
    sheet = pd.DataFrame(rows, columns=["participant", "group"])
    OutputDirectory(directory).write(files | {"sheet.csv": encode_csv(sheet)})


def synthesise_corpus(
    directory: Path,
    name: str,
    voices: list[Voice],
    channel: Callable[[Waveform, np.random.Generator], Waveform] = lambda sound, rng: sound,
    takes: int = 6,
) -> Path:
    """Write a corpus into `directory / name`, and return its table, `directory / name.csv`."""
    rng = np.random.default_rng(list(name.encode()))
    clips = list(product(enumerate(voices, 1), MANNERS.items(), range(1, takes + 1)))
    files, rows = {}, []
    with show_progress(f"Making {name}", len(clips)) as advance:
        for (number, voice), (emotion, manner), take in clips:
            pitch, tempo = rng.normal(1, 0.04, 2) * [manner.pitch, manner.tempo]
            sound = synthesise_speech(voice, replace(manner, pitch=pitch, tempo=tempo), rng)
            path = f"{name}/voice{number}-{emotion}-{take}.wav"
            files[path] = encode_wav(channel(sound, rng))
            rows.append((path, emotion, f"voice{number}", name))
            advance(1)
    table = pd.DataFrame(rows, columns=["path", "emotion", "speaker", "corpus"])
    OutputDirectory(directory).write(files | {f"{name}.csv": encode_csv(table)})
    return directory / f"{name}.csv"
