"""Time crossemo against its peers, and then every job through every interface.

    python speed.py CREMA-D EMOVO EMODB RAVDESS --peers PYTHON

CREMA-D must be complete. PYTHON is the interpreter of an environment with nkululeko 1.14, which
brings openSMILE, transformers and XGBoost. crossemo should be installed from a wheel, with the
`serve` extra, since an editable install may lack its bytecode.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import interfaces
import peer_comparison
from benchmark_data import BenchmarkData

import crossemo
from crossemo.core.executor import get_cpu_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "crema_d", "emovo", "emodb", "ravdess":
        parser.add_argument(name, type=crossemo.load_corpus)
    parser.add_argument("--peers", help="without it, the comparisons are left out")
    parser.add_argument("--sizes", type=int, nargs="*", default=[1, 500, 5000])
    arguments = parser.parse_args()
    logging.disable()
    print(f"On {get_cpu_count()} cores.\n")
    with tempfile.TemporaryDirectory() as directory:
        data = BenchmarkData(
            Path(directory), arguments.crema_d, arguments.emovo, arguments.emodb, arguments.ravdess
        )
        if arguments.peers:
            peer_comparison.print_comparisons(data, arguments.peers)
        if arguments.sizes:
            interfaces.print_timings(data, arguments.sizes)


if __name__ == "__main__":
    main()
