"""`dann` beside skada 0.6's, with the same layers, optimiser, batches and steps, on one thread.

    python networks.py --peer PYTHON    # the interpreter of an environment with skada and skorch

Each side fits in a process of its own, after a short fit that loads everything.
"""

import argparse
import subprocess
import sys
import time

from baselines import make_domains

ROW_COUNT, BATCH_SIZE, EPOCHS, ROUNDS = 1280, 32, 30, 3
STEPS = EPOCHS * ROW_COUNT // 2 // BATCH_SIZE


def prepare_crossemo(precision: str, X, y, target):
    """Return a function that trains crossemo's `dann` for a number of epochs."""
    from crossemo import Target, make_method

    def fit(epochs: int):
        settings = {"steps": STEPS * epochs // EPOCHS, "precision": precision}
        return make_method("dann").set_settings(settings).fit(X, y, target=Target(target))

    return fit


def prepare_skada(_: str, X, y, target):
    """Return a function that trains skada's DANN for a number of epochs."""
    import numpy as np
    import torch
    from skada.deep import DANN
    from torch import nn

    torch.set_num_threads(1)
    rows = np.vstack([X, target]).astype(np.float32)
    labels, domain_ids = (
        np.r_[y, np.full(len(target), -1)],
        np.repeat([1, -2], [len(X), len(target)]),
    )

    def build_block(inputs: int) -> list[nn.Module]:
        return [nn.Linear(inputs, 256, bias=False), nn.BatchNorm1d(256), nn.ReLU(), nn.Dropout()]

    class Network(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = nn.Sequential(*build_block(X.shape[1]), *build_block(256))
            self.head = nn.Linear(256, y.max() + 1)

        def forward(self, x, sample_weight=None):
            return self.head(self.encoder(x))

    class DomainClassifier(nn.Sequential):
        def forward(self, x):
            from skada.deep.modules import GradientReversalLayer

            return super().forward(GradientReversalLayer.apply(x, 1)).flatten()

    def fit(epochs: int):
        domain_classifier = DomainClassifier(
            nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 1), nn.Sigmoid()
        )
        options = {
            "batch_size": BATCH_SIZE,
            "max_epochs": epochs,
            "train_split": None,
            "verbose": 0,
        }
        net = DANN(
            Network(), "encoder", domain_classifier=domain_classifier, optimizer=torch.optim.Adam,
            lr=1e-3, **options,
        )  # fmt: skip
        net.fit(rows, labels, sample_domain=domain_ids)
        if sum(len(epoch["batches"]) for epoch in net.history) != STEPS * epochs // EPOCHS:
            raise SystemExit("skada took another number of steps.")

    return fit


def measure_step_milliseconds(python: str, library: str, width: int) -> float:
    """Return the time of one training step, measured by the interpreter `python`."""
    command = [python, __file__, "--side", library, "--width", str(width)]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--width", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        prepare = prepare_skada if arguments.side == "skada" else prepare_crossemo
        fit, times = prepare(arguments.side, *make_domains(ROW_COUNT, arguments.width)), []
        fit(1)
        for _ in range(ROUNDS):
            start_time = time.perf_counter()
            fit(EPOCHS)
            times.append(time.perf_counter() - start_time)
        return print(1000 * min(times) / STEPS)
    print("| Features | skada | `dann` | Times as fast | In float32 | Times as fast |")
    print("|---" * 6 + "|")
    for width in 88, 768, 1582:
        peer_time = measure_step_milliseconds(arguments.peer, "skada", width)
        crossemo_times = [
            measure_step_milliseconds(sys.executable, library, width)
            for library in ("auto", "float32")
        ]
        cells = " | ".join(
            f"{milliseconds:.2f} | {peer_time / milliseconds:.1f}"
            for milliseconds in crossemo_times
        )
        print(f"| {width:,} | {peer_time:.2f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
