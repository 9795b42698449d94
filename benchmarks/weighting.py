"""`kliep` and `tradaboost` beside ADAPT 0.4, on the rows of Gasparini & Grossi 2022.

    python weighting.py CREMA_D EMOVO --peer PYTHON    # an environment with adapt and xgboost

Both sides get the same standardised, rebalanced rows, with CREMA-D's actors under 60 as the source.
TrAdaBoost scores each EMOVO speaker with the others labelled. KLIEP takes the first of those
folds, and ADAPT's centres. It is timed up to its weights, as the same classifier follows.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from baselines import measure_best_time

FOLD_COUNT = 6


def predict_folds(rows: dict, fit) -> tuple[np.ndarray, float]:
    """Return the predictions of every fold, and the seconds that they took."""
    start_time, y_pred = time.perf_counter(), []
    for fold in range(FOLD_COUNT):
        method = fit(
            rows["source"], rows["source_y"], rows[f"target{fold}"], rows[f"target{fold}_y"]
        )
        y_pred.append(method.predict(rows[f"test{fold}"]))
    return np.concatenate(y_pred), time.perf_counter() - start_time


def prepare_rows(crema: str, emovo: str) -> dict:
    """Return the standardised, rebalanced rows and labels of every fold, and two gamma grids."""
    import crossemo
    from crossemo.data.labels import SENTIMENTS
    from crossemo.extraction.pipeline import build_feature_tables
    from crossemo.features.sets import resolve_feature_set
    from crossemo.methods.arrays import MAX_Z_SCORE
    from crossemo.methods.subspace.kernels import compute_median_gamma
    from crossemo.methods.weighting.kliep import GAMMA_MULTIPLIERS
    from crossemo.methods.weighting.resampling import rebalance_classes
    from crossemo.papers.gasparini2022.recipe import FEATURES, split_corpora

    adults, _, italian = split_corpora([crossemo.load_corpus(crema), crossemo.load_corpus(emovo)])
    tables = build_feature_tables([adults, italian], resolve_feature_set(FEATURES))
    source, target = (table.select_speech() for table in tables)
    mean, scale = source.X.mean(axis=0, dtype=float), source.X.std(axis=0, dtype=float)
    rows, rng, parts = {}, np.random.default_rng(0), {"source": source}
    for fold, speaker in enumerate(np.unique(target.segments.speaker)):
        speaker_mask = target.segments.speaker == speaker
        parts[f"target{fold}"] = target.select(~speaker_mask)
        parts[f"test{fold}"] = target.select(speaker_mask)
    for name, part in parts.items():
        corpus = adults if name == "source" else italian
        emotions = corpus.table["emotion"].iloc[part.segments.corpus_row]
        X = np.clip((part.X - mean) / scale, -MAX_Z_SCORE, MAX_Z_SCORE)
        y = np.unique(emotions.map(SENTIMENTS), return_inverse=True)[1]
        if not name.startswith("test"):
            X, y = rebalance_classes(X, y, emotions.to_numpy(str), rng)
        rows |= {name: X, f"{name}_y": y}
    default_gammas = np.multiply(GAMMA_MULTIPLIERS, compute_median_gamma(rows["source"]))
    return rows | {"default": default_gammas, "paper's": np.array([0.1, 1.0])}


def measure_adapt(directory: Path) -> None:
    """Run ADAPT on `rows.npz` in `directory`, and write `adapt.npz` there."""
    from adapt.instance_based import KLIEP, TrAdaBoost
    from xgboost import XGBClassifier

    rows, results = dict(np.load(directory / "rows.npz")), {}
    for grid in "default", "paper's":
        kliep = KLIEP(gamma=rows[grid].tolist(), verbose=0, random_state=0)
        seconds = measure_best_time(lambda k=kliep: k.fit_weights(rows["source"], rows["target0"]))
        with np.errstate(divide="ignore"):
            results[f"{grid} logs"] = np.log(kliep.predict_weights(rows["target0"]))
        results[grid] = seconds, kliep.best_params_["gamma"]
        results[f"{grid} centres"] = kliep.centers_
    y_pred, seconds = predict_folds(
        rows,
        lambda *arguments: TrAdaBoost(XGBClassifier(), verbose=0, random_state=0).fit(*arguments),
    )
    np.savez(directory / "adapt.npz", y_pred=y_pred, seconds=seconds, **results)


def compare_with_adapt(rows: dict, peer: dict) -> None:
    """Run crossemo on `rows`, and print its results with ADAPT's, which are in `peer`."""
    from sklearn.metrics import f1_score, pairwise_distances_argmin

    from crossemo import Labelled, make_method
    from crossemo.methods.weighting.kliep import DensityRatio

    for grid in "default", "paper's":
        centres = pairwise_distances_argmin(peer[f"{grid} centres"], rows["target0"])

        def fit_density_ratio(centres=centres, gammas=rows[grid]) -> DensityRatio:
            ratio = DensityRatio(rows["source"], rows["target0"], centres)
            ratio.compute_weights(ratio.select_gamma(gammas.tolist()))
            return ratio

        crossemo_seconds, (peer_seconds, gamma) = measure_best_time(fit_density_ratio), peer[grid]
        print(
            f"kliep, the {grid} gammas: {crossemo_seconds:.3f} s, ADAPT {peer_seconds:.3f} s, "
            f"{peer_seconds / crossemo_seconds:.1f} times as fast. "
            f"The objective at ADAPT's gamma of {gamma:.3g}:"
        )
        for name, log_ratios in (
            ("ours", fit_density_ratio().compute_log_ratios(gamma)),
            ("ADAPT", peer[f"{grid} logs"]),
        ):
            # ADAPT puts a floor under each ratio, so it gives up on rows far from every centre.
            floored = np.logaddexp(log_ratios, np.log(np.finfo(float).eps)).mean()
            print(f"  {name}: {log_ratios.mean():.4f}, or {floored:.4f} with ADAPT's floor")
    boost = make_method("tradaboost").set_settings({"classifier": "xgboost", "scaling": "source"})
    y_pred, seconds = predict_folds(
        rows, lambda X, y, *arguments: boost.fit(X, y, labelled=Labelled(*arguments))
    )
    y_true = np.concatenate([rows[f"test{fold}_y"] for fold in range(FOLD_COUNT)])
    crossemo_f1, peer_f1 = (
        100 * f1_score(y_true, labels, average="macro") for labels in (y_pred, peer["y_pred"])
    )
    print(
        f"tradaboost: macro-F1 {crossemo_f1:.1f} in {seconds:.1f} s, "
        f"ADAPT {peer_f1:.1f} in {peer['seconds']:.1f} s."
    )


def main() -> None:
    if sys.argv[1:2] == ["--as-peer"]:
        return measure_adapt(Path(sys.argv[2]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs=2)
    parser.add_argument("--peer", metavar="PYTHON", required=True)
    arguments = parser.parse_args()
    rows = prepare_rows(*arguments.corpora)
    with tempfile.TemporaryDirectory() as name:
        np.savez(Path(name) / "rows.npz", **rows)
        subprocess.run([arguments.peer, __file__, "--as-peer", name], check=True)
        compare_with_adapt(rows, dict(np.load(Path(name) / "adapt.npz")))


if __name__ == "__main__":
    main()
