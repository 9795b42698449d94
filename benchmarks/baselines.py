"""The classical methods beside skada 0.6, and their peak memory on 20,000 rows of 768 features.

    python baselines.py --peer PYTHON    # the interpreter of an environment that has skada
    python baselines.py --memory

Each fit runs in a process of its own, on synthetic rows of which half are the target. A time covers
fitting and labelling the target, and is the best of as many runs as fit in two seconds.
"""

import argparse
import subprocess
import sys
import time

from timing import measure_command

COMPARISONS = [("tca", 88), ("tjm", 88), ("sa", 88), ("sa", 768), ("coral", 88), ("coral", 768)]
METHODS = (
    "pca", "lda", "ksr", "gfk", "sa", "tca", "jda", "bda", "tjm", "meda", "tsdsl", "jdar",
    "hessian", "entropy", "hessian-entropy",
)  # fmt: skip
DIMENSIONS, ROUNDS = 30, 2


def make_domains(row_count: int, feature_count: int):
    """Return standardised source rows, their labels, and target rows that have been moved."""
    import numpy as np

    rng = np.random.default_rng(0)
    y, mixing = np.arange(row_count) % 4, rng.normal(size=(60, feature_count))
    latent = 0.5 * rng.normal(size=(4, 60))[y] + rng.normal(size=(row_count, 60))
    latent[row_count // 2 :] += 0.3 * rng.normal(size=60)
    X = latent / np.sqrt(np.arange(1, 61)) @ mixing + rng.normal(size=(row_count, feature_count))
    source, target = np.split((X - X.mean(axis=0)) / X.std(axis=0), 2)
    return source, y[: row_count // 2], target


def make_classifier():
    """Return what both sides classify with. Only our `coral` has its own, of the same kind."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    return LinearDiscriminantAnalysis("lsqr", shrinkage=0.85)


def prepare_crossemo(name: str, X, y, target):
    """Return a function that fits crossemo's method `name` and predicts `target`."""
    from crossemo import Target, make_method

    method = make_method(name)
    shared_settings = {
        "kernel": "rbf",
        "gamma": 1 / X.shape[1],
        "dimensions": DIMENSIONS,
        "rounds": ROUNDS,
    }
    shared_settings["classifier"] = make_classifier()
    method.set_settings(
        {key: value for key, value in shared_settings.items() if key in method.get_settings()}
    )
    return lambda: method.fit(X, y, target=Target(target)).predict(target)


def prepare_skada(name: str, X, y, target):
    """Return a function that fits skada's method `name` and predicts `target`."""
    import numpy as np
    import skada

    shared_settings = {"base_estimator": make_classifier(), "n_components": DIMENSIONS}
    method = {
        "tca": skada.TransferComponentAnalysis(kernel="rbf", **shared_settings),
        "tjm": skada.TransferJointMatching(kernel="rbf", max_iter=ROUNDS, tol=0, **shared_settings),
        "sa": skada.SubspaceAlignment(**shared_settings),
        "coral": skada.CORAL(make_classifier()),
    }[name]
    rows, labels = np.vstack([X, target]), np.r_[y, np.full(len(target), -1)]
    domain = np.repeat([1, -2], [len(X), len(target)])
    return lambda: method.fit(rows, labels, sample_domain=domain).predict(target)


def measure_best_time(call) -> float:
    """Return the minimum seconds of `call`, repeated for at least 2 s."""
    times = []
    while sum(times) < 2:
        start_time = time.perf_counter()
        call()
        times.append(time.perf_counter() - start_time)
    return min(times)


def fit_large(name: str) -> None:
    """Fit the method `name` to 20,000 rows of 768 features."""
    from crossemo import Target, make_method

    X, y, target = make_domains(20_000, 768)
    method = make_method(name)
    method.set_settings({"rounds": ROUNDS} if "rounds" in method.get_settings() else {})
    method.fit(X, y, target=Target(target)).predict(target)


def compare_with_peer(peer: str) -> None:
    """Print the times of `COMPARISONS`. `peer` is an interpreter that has skada."""
    for name, width in COMPARISONS:
        crossemo_seconds, peer_seconds = (
            float(subprocess.check_output([python, __file__, "--time", library, name, str(width)]))
            for python, library in ((sys.executable, "crossemo"), (peer, "skada"))
        )
        print(
            f"{name}, 5,000 rows of {width}: {crossemo_seconds:.3f} s, skada {peer_seconds:.3f} s, "
            f"{peer_seconds / crossemo_seconds:.1f} times as fast",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--memory", nargs="*", metavar="METHOD")
    parser.add_argument("--time", nargs=3, help=argparse.SUPPRESS)
    parser.add_argument("--large", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.time:
        library, name, width = arguments.time
        prepare = prepare_skada if library == "skada" else prepare_crossemo
        print(measure_best_time(prepare(name, *make_domains(5000, int(width)))))
    if arguments.large:
        fit_large(arguments.large)
    if arguments.peer:
        compare_with_peer(arguments.peer)
    for name in [] if arguments.memory is None else arguments.memory or METHODS:
        usage = measure_command([sys.executable, __file__, "--large", name])
        print(
            f"{name}, 20,000 rows of 768: {usage.seconds:.0f} s, {usage.megabytes:,.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
