"""`methods.md`: a paragraph on what was done, with its versions, counts and citations."""

from collections.abc import Iterator
from typing import Any

from crossemo.analysis.design import MIN_PARTICIPANT_COUNT, PARTICIPANT
from crossemo.analysis.study import AROUSAL, StudyAnalysis
from crossemo.core.progress import format_count
from crossemo.report.exports import escape_markdown

#: The reference for each citation. Those that the paragraph holds are listed.
_REFERENCES = {
    "Angelopoulos et al. 2023": "Angelopoulos, A. N., Bates, S., Fannjiang, C., Jordan, M. I. and "
    "Zrnic, T. (2023). Prediction-powered inference. *Science*, 382.",
    "Bell and McCaffrey 2002": "Bell, R. M. and McCaffrey, D. F. (2002). Bias reduction in "
    "standard errors for linear regression with multi-stage samples. *Survey Methodology*, 28.",
    "Burkhardt et al. 2005": "Burkhardt, F. et al. (2005). A database of German emotional speech. "
    "*Interspeech*.",
    "Cao et al. 2014": "Cao, H. et al. (2014). CREMA-D: Crowd-sourced emotional multimodal actors "
    "dataset. *IEEE Transactions on Affective Computing*, 5.",
    "Holm 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "*Scandinavian Journal of Statistics*, 6.",
    "Radford et al. 2023": "Radford, A. et al. (2023). Robust speech recognition via large-scale "
    "weak supervision. *ICML*.",
    "Seabold and Perktold 2010": "Seabold, S. and Perktold, J. (2010). Statsmodels: Econometric "
    "and statistical modeling with Python. *Python in Science Conference*.",
}
_CORPUS_CITATIONS = {"crema-d": "Cao et al. 2014", "emodb": "Burkhardt et al. 2005"}


def format_duration(seconds: float) -> str:
    """Return `seconds` in hours, or in minutes if it is under two hours."""
    return f"{seconds / 3600:,.1f} hours" if seconds >= 7200 else f"{seconds / 60:.1f} minutes"


def format_methods(analysis: StudyAnalysis, record: dict[str, Any]) -> str:
    """Return the Markdown of `methods.md`.

    Args:
        analysis: The results.
        record: The content of `study.json`.
    """
    sentences = [
        *_describe_data(analysis, record),
        *_describe_model(record),
        *_describe_tests(analysis, record),
    ]
    paragraph = " ".join(sentences)
    references = [f"- {text}" for citation, text in _REFERENCES.items() if citation in paragraph]
    parts = ["# Methods", escape_markdown(paragraph)]
    return "\n\n".join(parts + ["## References", "\n".join(references)] * bool(references)) + "\n"


def _describe_data(analysis: StudyAnalysis, record: dict[str, Any]) -> Iterator[str]:
    design, seconds = analysis.design, record["speech_seconds"]
    yield (
        f"We analysed {format_count(record['segments'], 'segment')} of speech"
        + f" ({format_duration(seconds)})" * (seconds > 0)
        + f" in {format_count(record['recordings'], 'recording')} of "
        f"{format_count(record['participants'], 'participant')}."
    )
    for factor in design.factors:
        counts = design.cells.groupby(factor, observed=True)[PARTICIPANT].nunique()
        sizes = ", ".join(f"{level} (n = {count:,})" for level, count in counts.items())
        yield f"The levels of {factor} were {sizes}."
    if excluded := [*(record["run"].get("without") or ()), *record["without"]]:
        yield f"The speech of {' and '.join(excluded)} was left out."


def _describe_model(record: dict[str, Any]) -> Iterator[str]:
    run = record["run"]
    features, method = run.get("features") or {}, run.get("method")
    citation = " (Radford et al. 2023)" * (features.get("extractor") == "whisper")
    corpora = []
    for source in run.get("sources") or ():
        keys = [str(source.get(key)).lower() for key in ("layout", "name")]
        cited = next((_CORPUS_CITATIONS[key] for key in keys if key in _CORPUS_CITATIONS), None)
        corpora.append(f"{source['name']} ({cited})" if cited else source["name"])
    yield (
        f"Each segment was labelled as one of {', '.join(run['labels'])} with crossemo "
        f"{run.get('versions', record['versions'])['crossemo']}, by a classifier on "
        f"{features.get('name')} features{citation} trained on {', '.join(dict.fromkeys(corpora))}."
    )
    if method != "none":
        yield (
            f"The classifier was adapted to the recordings with the method {method}, "
            f"{'with' if run.get('speaker_ids') else 'without'} speaker identities."
        )
    if run.get("min_confidence"):
        yield f"Segments with a confidence under {run['min_confidence']} were marked uncertain."
    if record["human_labels"]:
        yield f"A person labelled {format_count(record['human_labels'], 'segment')}."


def _describe_tests(analysis: StudyAnalysis, record: dict[str, Any]) -> Iterator[str]:
    tests = analysis.tests[analysis.tests["p"].notna()]
    yield (
        "The outcomes were each label's share of a participant's speech time"
        + ", and time-weighted mean arousal" * (AROUSAL in analysis.outcomes)
        + "."
    )
    if analysis.correction is not None:
        yield (
            "Shares and their intervals were corrected for classification error with a random "
            f"sample of {record['true_labels']:,} segments labelled by a person, by "
            "prediction-powered inference (Angelopoulos et al. 2023); the classifier agreed on "
            f"{record['agreeing_labels']:,}."
        )
    else:
        yield "The shares were not corrected for classification error."
    if len(tests):
        names = ", ".join(analysis.outcomes[name] for name in tests["outcome"].unique())
        yield (
            "The participant was the unit of analysis: each comparison was a least-squares "
            "regression on one mean or change score per participant, with HC2 standard errors and "
            "small-sample degrees of freedom (Bell and McCaffrey 2002), in statsmodels "
            f"{record['versions']['statsmodels']} (Seabold and Perktold 2010). Two-sided p-values "
            f"were adjusted over {format_count(len(tests), 'test')} on {names} (Holm 1979); the "
            "95% intervals were not adjusted."
        )
        if "unadapted_p" in tests:
            yield "The tests of shares were repeated on the labels without adaptation."
        if (analysis.condition_tests["condition"] == "snr_db").any():
            yield (
                "The same comparisons were made on bandwidth, signal-to-noise ratio and speech "
                "level, measured on a sample of the segments."
            )
    if untested_count := len(analysis.tests) - len(tests):
        yield (
            f"We omitted {format_count(untested_count, 'test')} with under {MIN_PARTICIPANT_COUNT} "
            "participants in a group, confounded factors or no variation."
        )
