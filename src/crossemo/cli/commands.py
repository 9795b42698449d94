"""The commands."""

from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import crossemo
from crossemo.cli import live, options, printing
from crossemo.cli.reproduce import reproduce
from crossemo.cli.study import print_study_summary, study

_make_app = partial(Typer, rich_markup_mode=None, no_args_is_help=True, add_completion=False)
app, corpus_app = _make_app(pretty_exceptions_enable=False), _make_app()
app.add_typer(corpus_app, name="corpus")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"crossemo {crossemo.__version__}")
        raise Exit


@app.callback()
def handle_global_options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Speech emotion recognition that adapts to your recordings.

    A CORPUS is a directory or a table. Filter it as in "crema-d::age>=60".
    """


@app.command()
def predict(
    audio: Annotated[list[str], Argument(metavar="AUDIO_OR_CORPUS...")],
    model: options.Model = None,
    labels: options.Labels = None,
    mapping: options.LabelMapping = None,
    features: options.Vectors = None,
    method: Annotated[
        str | None, Option(metavar="MODULE:CLASS", help="Your own method, if the model uses it.")
    ] = None,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Write to this file, not to standard output.")
    ] = None,
    format: Annotated[
        str | None,
        Option(metavar="NAME", help="csv, jsonl, textgrid, elan, rttm, audacity, vtt or srt."),
    ] = None,
    channels: options.Channels = False,
    turns: options.Turns = None,
    without: options.Without = None,
    min_confidence: options.MinConfidence = None,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Label recordings with a model as it is."""
    table = crossemo.predict(
        audio,
        model=model,
        labels=labels,
        mapping=options.parse_pairs(mapping, "--map"),
        features=features,
        method=method,
        channels=channels,
        turns=turns,
        without=without or (),
        min_confidence=min_confidence,
        out=out,
        format=format,
        device=device,
        scheduler=scheduler,
    )
    if out is None:
        printing.write_stdout(crossemo.format_predictions(table, format or "csv"))


@app.command()
def run(
    target: options.Target,
    out: options.OutputDirectory,
    source: Annotated[
        list[str] | None, Option(metavar="CORPUS", help="A labelled corpus to learn from.")
    ] = None,
    model: options.Model = None,
    labelled: Annotated[
        str | None, Option(metavar="CORPUS", help="Target clips with labels to learn from.")
    ] = None,
    truth: Annotated[
        str | None, Option(metavar="CORPUS", help="Target clips with labels, only to score with.")
    ] = None,
    features: Annotated[
        str | None, Option(metavar="NAME", help="A feature set. The default is whisper-small.")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="How to adapt.")] = "mixture",
    settings: options.Settings = None,
    labels: options.Labels = None,
    mapping: options.LabelMapping = None,
    speaker_ids: options.SpeakerIds = True,
    seed: options.Seed = 0,
    format: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Also write jsonl, textgrid, elan, rttm, audacity, vtt or srt."
        ),
    ] = None,
    channels: options.Channels = False,
    turns: options.Turns = None,
    without: options.Without = None,
    min_confidence: options.MinConfidence = None,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Adapt to a corpus, label it and write a report."""
    result = crossemo.run(
        target,
        source=source,
        model=model,
        labelled=labelled,
        truth=truth,
        features=features,
        method=method,
        settings=options.parse_settings(settings),
        labels=labels,
        mapping=options.parse_pairs(mapping, "--map"),
        speaker_ids=speaker_ids,
        seed=seed,
        channels=channels,
        turns=turns,
        without=without or (),
        min_confidence=min_confidence,
        out=out,
        formats=format or (),
        device=device,
        scheduler=scheduler,
    )
    printing.print_run_summary(result)


@app.command()
def suggest(
    target: options.Target,
    count: Annotated[int, Option(metavar="N", help="How many clips.")],
    out: Annotated[str, Option(metavar="FILE.csv", help="The table to fill in.")],
    model: options.Model = None,
    random: Annotated[
        bool, Option("--random", help="Draw a fair sample, for measuring accuracy.")
    ] = False,
    labels: options.Labels = None,
    features: options.Vectors = None,
    seed: options.Seed = 0,
    channels: options.Channels = False,
    turns: options.Turns = None,
    without: options.Without = None,
    min_confidence: Annotated[
        float | None, Option(metavar="P", help="List only clips with a lower confidence, 0 to 1.")
    ] = None,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """List the clips that are most worth labelling."""
    crossemo.suggest(
        target,
        count,
        model=model,
        random=random,
        labels=labels,
        features=features,
        seed=seed,
        channels=channels,
        turns=turns,
        without=without or (),
        min_confidence=min_confidence,
        out=out,
        device=device,
        scheduler=scheduler,
    )


@app.command()
def bench(
    corpora: Annotated[list[str], Argument(metavar="CORPUS...")],
    out: options.OutputDirectory,
    features: Annotated[
        list[str] | None, Option(metavar="NAME", help="Feature sets. Default: whisper-small.")
    ] = None,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="Methods. Default: none and mixture.")
    ] = None,
    protocol: Annotated[
        list[str] | None, Option(metavar="NAME", help="Protocols. Default: pairs.")
    ] = None,
    labels: options.Labels = None,
    mapping: options.LabelMapping = None,
    settings: options.Settings = None,
    sweep: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,...", help="Also try these values of a setting.")
    ] = None,
    select: Annotated[
        str | None,
        Option(metavar="source|reverse", help="Choose among swept values without target labels."),
    ] = None,
    baseline: Annotated[str, Option(metavar="NAME", help="The method to test against.")] = "none",
    inductive: Annotated[
        bool, Option("--inductive", help="Adapt on some target speakers and score the others.")
    ] = False,
    speaker_ids: options.SpeakerIds = True,
    split_column: Annotated[
        str | None, Option(metavar="NAME", help="The column of train, dev and test.")
    ] = None,
    seed: options.Seed = 0,
    repeats: Annotated[int, Option(metavar="N", help="How many seeds, from --seed up.")] = 1,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Compare feature sets and methods across corpora."""
    result = crossemo.bench(
        corpora,
        features=features or "whisper-small",
        methods=method or ["none", "mixture"],
        protocols=protocol or "pairs",
        labels=labels,
        mapping=options.parse_pairs(mapping, "--map"),
        settings=options.parse_settings(settings),
        sweep=options.parse_sweep(sweep),
        select=select,
        baseline=baseline,
        inductive=inductive,
        speaker_ids=speaker_ids,
        split_column=split_column,
        seed=seed,
        repeats=repeats,
        out=out,
        device=device,
        scheduler=scheduler,
    )
    printing.print_bench_summary(result)


@app.command()
def features(
    corpus: Annotated[list[str], Argument(metavar="CORPUS...")],
    out: Annotated[str, Option(metavar="FILE", help="A .npz, .csv or .parquet file.")],
    features: Annotated[str, Option(metavar="NAME", help="A feature set.")] = "whisper-small",
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Write a vector for each clip."""
    crossemo.extract_features(
        corpus, features=features, out=out, device=device, scheduler=scheduler
    )


app.command()(live.stream)
app.command()(live.serve)
app.command()(study)
app.command()(reproduce)


@app.command(name="list")
def list_catalogue() -> None:
    """Show the methods, feature sets, corpus layouts and protocols."""
    printing.print_catalogue(crossemo.catalogue())


@app.command()
def demo(out: options.OutputDirectory = "crossemo-demo") -> None:
    """Run the whole job on two synthetic corpora, and a small study."""
    result = crossemo.demo(out)
    printing.print_run_summary(result)
    print_study_summary(result.study)


@corpus_app.callback()
def corpus() -> None:
    """Check a corpus, or download a public one."""


@corpus_app.command()
def check(corpus: Annotated[str, Argument(metavar="CORPUS")]) -> None:
    """Count clips, and find duplicates and unusable files."""
    printing.print_corpus_check(crossemo.check_corpus(corpus))


@corpus_app.command()
def download(
    name: Annotated[str, Argument(metavar="emodb|ravdess")],
    out: Annotated[str | None, Option(metavar="DIR", help="Default: the corpus's name.")] = None,
    url: Annotated[str | None, Option(metavar="ADDRESS", help="A mirror of the archive.")] = None,
) -> None:
    """Download a public corpus and verify its checksum."""
    print(crossemo.download_corpus(name, out or name, url=url))
