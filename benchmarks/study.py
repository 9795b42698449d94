"""`crossemo study` on simulated studies of real vectors: error rates, power and adaptation.

Each study has two groups of 12 participants. A participant is one speaker of an acted corpus with
a mix of emotions of their own, and their segments are drawn with replacement from that speaker's
clips. They last 1 to 8 s whatever their emotion, so the expected time shares are the mix.
The bundled model is adapted to each draw afresh, as `run` does. A draw gives two studies: one with
a real difference, and one whose groups are assigned again at random.
"""

import argparse
import gc
import time
from dataclasses import dataclass, replace
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

import crossemo
from crossemo.analysis.cells import StudyData
from crossemo.analysis.design import build_design, build_terms
from crossemo.analysis.estimation import SIGNIFICANCE_LEVEL, estimate_term
from crossemo.analysis.study import analyse_study
from crossemo.core.progress import capture_warnings
from crossemo.data.feature_table import FeatureTable
from crossemo.extraction.pipeline import build_feature_table
from crossemo.methods.registry import DEFAULT_METHOD
from crossemo.model.adaptation import adapt_model
from crossemo.model.prediction import predict_segments, predict_unadapted

GROUP_SIZE, DIFFERENCE, TRUTH_COUNT = 12, 0.15, 100
EMOTIONS = "sadness", "anger", "happiness", "fear", "disgust"
#: The control group's share of the emotion in question and of neutral. The rest is split equally.
BASE_SHARE, NEUTRAL_SHARE = 0.15, 0.55
#: Of the Dirichlet distribution of participants' mixes. A share of 15% varies by 8 points.
CONCENTRATION = 20
#: The number of visits, and whether a participant has one speaker id in all of them.
ADAPTATION_SCENARIOS = {
    "Between groups": (1, True),
    "Between visits, an id for each recording": (2, False),
    "Between visits, an id for each participant": (2, True),
}


@dataclass
class Pool:
    """A corpus's clips of speech, with the rows of each speaker and label."""

    name: str
    features: FeatureTable
    rows: list[list[np.ndarray]]


@dataclass
class Simulation:
    """A study's data, each segment's true label, the two groups' expected shares, and vectors."""

    data: StudyData
    true_labels: np.ndarray
    expected_shares: np.ndarray
    features: FeatureTable


def load_pool(path: Path, model: crossemo.Model) -> Pool:
    """Return the clips of a corpus's speakers who have every label of the model."""
    corpus = crossemo.load_corpus(f"{path}::emotion={','.join(model.labels)}")
    features = build_feature_table(corpus, model.features).select_speech()
    labels, speakers = corpus.align_labels(features.segments).classes, features.segments.speaker
    rows = [
        [np.flatnonzero((speakers == speaker) & (labels == label)) for label in model.labels]
        for speaker in np.unique(speakers)
    ]
    return Pool(path.name, features, [each for each in rows if all(map(len, each))])


def simulate_study(
    pool: Pool,
    model: crossemo.Model,
    emotion: str,
    segment_count: int,
    rng: np.random.Generator,
    visit_count: int = 1,
    has_participant_ids: bool = True,
) -> Simulation:
    """Draw and label a study in which group b, or else visit 2, has more of `emotion`."""
    labels = np.array(model.labels)
    base = np.full(len(labels), (1 - BASE_SHARE - NEUTRAL_SHARE) / (len(labels) - 2))
    base[labels == emotion], base[labels == "neutral"] = BASE_SHARE, NEUTRAL_SHARE
    raised = base + DIFFERENCE * ((labels == emotion).astype(float) - (labels == "neutral"))
    participant_count = 2 * GROUP_SIZE // visit_count
    speakers = rng.choice(len(pool.rows), participant_count, len(pool.rows) < participant_count)
    cells = list(product(range(participant_count), range(visit_count)))
    is_raised = np.array(
        [visit if visit_count > 1 else each >= GROUP_SIZE for each, visit in cells]
    )
    expected_shares = np.where(is_raised[:, None], raised, base)
    classes = np.array(
        [
            rng.choice(len(labels), segment_count, p=rng.dirichlet(CONCENTRATION * shares))
            for shares in expected_shares
        ]
    ).ravel()
    cell_index = np.repeat(np.arange(len(cells)), segment_count)
    participants = cell_index // visit_count
    choices = [
        pool.rows[speakers[each]][index] for each, index in zip(participants, classes, strict=True)
    ]
    draws = rng.integers([len(each) for each in choices])
    features = pool.features.select([each[draw] for each, draw in zip(choices, draws, strict=True)])
    ids = (participants if has_participant_ids else cell_index).astype(str)
    segments = replace(features.segments, adaptation_group=ids, directory_speaker_id=ids)
    features = replace(features, segments=segments)

    adapted_model = adapt_model(model, crossemo.make_method(DEFAULT_METHOD), features)
    adapted = predict_segments(adapted_model, features)
    unadapted = predict_unadapted(adapted_model, features)
    assignments = pd.DataFrame({"participant": participants, "factor": is_raised[cell_index]})
    design, cell_index = build_design(assignments.astype(int).astype(str).astype("category"))
    data = StudyData(
        design,
        cell_index,
        rng.uniform(1, 8, len(segments)),
        model.labels,
        adapted.label,
        adapted.probabilities,
        adapted.is_human,
        np.equal.outer(unadapted.label, labels).astype(float),
    )
    return Simulation(data, labels[classes], np.array([base, raised]), features)


def evaluate_study(simulation: Simulation, emotion: str, rng: np.random.Generator) -> dict:
    """Return the outcome of a draw's two studies on each measure, as a share of the tests."""
    data, true_labels = simulation.data, simulation.true_labels
    is_sampled = rng.permutation(len(true_labels)) < TRUTH_COUNT
    data = replace(data, truth=np.where(is_sampled, true_labels, ""))
    analysis = analyse_study(data)
    tests, groups = analysis.tests, analysis.group_values
    true_shares = data.compute_cell_means(np.equal.outer(true_labels, data.labels))
    true = estimate_term(*build_terms(data.design), true_shares)
    index = data.labels.index(emotion)
    expected = simulation.expected_shares
    is_unchanged = ~np.isin(data.labels, [emotion, "neutral"])

    # Groups that are assigned again at random differ in nothing.
    cells = data.design.cells.assign(factor=lambda table: rng.permutation(table["factor"]))
    null_design = replace(data.design, cells=cells.astype("category"))
    null_tests = analyse_study(replace(data, design=null_design, unadapted=None)).tests

    def is_detected(estimate: pd.Series, p: pd.Series) -> bool:
        return bool(estimate[index] > 0 and p[index] < SIGNIFICANCE_LEVEL)

    def compute_coverage(table: pd.DataFrame, values: np.ndarray) -> float:
        return np.mean(
            (table["lower"].to_numpy() <= values) & (values <= table["upper"].to_numpy())
        )

    def compute_rejections(p: pd.Series) -> float:
        return (p.dropna() < SIGNIFICANCE_LEVEL).mean()

    uncorrected = tests["uncorrected_estimate"], tests["uncorrected_p"]
    return {
        "False positives": compute_rejections(null_tests["uncorrected_p"]),
        "Studies with any false finding after Holm": (
            multipletests(null_tests["uncorrected_p"].dropna(), method="holm")[0].any()
        ),
        "False positives, corrected": compute_rejections(null_tests["p"]),
        "Coverage of corrected differences": compute_coverage(tests, expected[1] - expected[0]),
        "The same, for the emotion that differs": compute_coverage(
            tests.loc[[index]], (expected[1] - expected[0])[index]
        ),
        "Coverage of corrected group means": compute_coverage(groups, expected.ravel()),
        "Power on true labels": is_detected(true.estimate, true.p),
        "Power": is_detected(*uncorrected),
        "Power without adaptation": is_detected(tests["unadapted_estimate"], tests["unadapted_p"]),
        "Power, corrected": is_detected(tests["estimate"], tests["p"]),
        "Findings in emotions that do not differ": compute_rejections(uncorrected[1][is_unchanged]),
        "Accuracy": np.mean(data.prediction == true_labels),
    }


def measure_differences(simulation: Simulation, model: crossemo.Model, emotion: str) -> dict:
    """Return the estimated difference in `emotion` on the true labels and on each model's."""
    data, features = simulation.data, simulation.features
    method = crossemo.make_method(DEFAULT_METHOD)
    without_ids = adapt_model(model, method, features, speaker_ids=False)
    is_emotion = {
        "True labels": simulation.true_labels == emotion,
        "Without adaptation": data.unadapted[:, data.labels.index(emotion)],
        "Adapted without speaker ids": predict_segments(without_ids, features).label == emotion,
        "Adapted": data.prediction == emotion,
    }
    shares = data.compute_cell_means(np.column_stack(list(is_emotion.values())).astype(float))
    estimates = estimate_term(*build_terms(data.design), shares).estimate
    return dict(zip(is_emotion, estimates, strict=True))


def print_table(table: pd.DataFrame) -> None:
    """Print fractions in percent, as a Markdown table."""
    print(f"\n| | {' | '.join(table.columns)} |\n{'|---' * (table.shape[1] + 1)}|")
    for name, row in table.iterrows():
        print(f"| {name} | {' | '.join(f'{100 * value:.1f}' for value in row)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--draws", type=int, default=250, help="each gives two studies")
    parser.add_argument("--segments", type=int, default=20, help="for each participant")
    parser.add_argument("--adaptation-studies", type=int, default=10, help="for each scenario")
    parser.add_argument("--adaptation-segments", type=int, default=60, help="for each recording")
    arguments = parser.parse_args()
    model = crossemo.load_model(None)
    pools = [load_pool(path, model) for path in arguments.corpora]
    # statsmodels collects garbage in every Holm correction, which freezing makes quick.
    gc.freeze()
    start_time, rng = time.process_time(), np.random.default_rng(0)
    settings = list(product(EMOTIONS, pools))

    outcomes, differences = [], []
    with capture_warnings():
        for emotion, pool in islice(cycle(settings), arguments.draws):
            simulation = simulate_study(pool, model, emotion, arguments.segments, rng)
            keys = {"corpus": pool.name, "emotion": emotion}
            outcomes.append(keys | evaluate_study(simulation, emotion, rng))
        for name, scenario in ADAPTATION_SCENARIOS.items():
            for emotion, pool in islice(cycle(settings), arguments.adaptation_studies):
                count = arguments.adaptation_segments
                simulation = simulate_study(pool, model, emotion, count, rng, *scenario)
                differences.append(
                    {"scenario": name} | measure_differences(simulation, model, emotion)
                )

    if outcomes:
        table = pd.DataFrame(outcomes)
        means = [table.groupby(key).mean(numeric_only=True).T for key in ("corpus", "emotion")]
        print_table(pd.concat([table.mean(numeric_only=True).rename("all"), means[0]], axis=1))
        print_table(means[1].filter(like="Power", axis=0))
    if differences:
        print_table(pd.DataFrame(differences).groupby("scenario", sort=False).mean())
    print(f"\n{time.process_time() - start_time:.0f} CPU seconds, without feature extraction")


if __name__ == "__main__":
    main()
