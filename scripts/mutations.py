"""Feed crossemo mutated tables and model files, under caps on time and memory. Needs POSIX.

Each must be refused with a `CrossemoError` or be used. One that was changed only in form, and a
model file whose bytes were damaged, must then give the original's result.
"""

import argparse
import io
import json
import logging
import random
import resource
import signal
import sys
import tempfile
import traceback
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import crossemo

_TIMEOUT_SECONDS, _MAX_MEMORY_BYTES = 20, 4 * 2**30
_NOISE = [
    b",",
    b";",
    b"\t",
    b'"',
    b"'",
    b"\n",
    b"\r",
    b"\0",
    b"\\",
    b"=",
    b"-",
    b"1e999",
    b"\xff",
    b":",
]
_VALUES = [None, 0, -1, 1e308, "", "x", [], {}, [[1]], True, {"$array": "x"}]


def corrupt_bytes(content: bytes, rng: random.Random) -> bytes:
    """Return `content` with one to three random ranges replaced."""
    for _ in range(rng.randint(1, 3)):
        offset, length = rng.randrange(len(content) + 1), rng.choice([0, 1, 1, 1, 7, 90, 10**6])
        new = rng.choice([b"", rng.randbytes(1), rng.choice(_NOISE), content[offset // 2 :][:20]])
        content = content[:offset] + new + content[offset + length :]
    return content


def reformat_table(table: pd.DataFrame, rng: random.Random) -> bytes:
    """Return `table` as CSV with a random dialect, preamble and encoding."""
    separator = rng.choice(",;\t|")
    text = table.rename(columns=rng.choice([str.upper, str.title, " {} ".format])).to_csv(
        sep=separator,
        index=False,
        decimal=rng.choice(".," if separator != "," else "."),
        quoting=rng.choice([0, 1]),
        lineterminator="\n",
    )
    # The csv module refuses a line terminator that contains the separator.
    text = text.replace("\n", rng.choice(["\n", "\r\n", "\n\n", f"\n{separator * 4}\n"]))
    text = rng.choice(["", "Calls\n", "Wave 2, March; final\n\n"]) + text
    return text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))


def mutate_manifest(content: bytes, rng: random.Random) -> bytes:
    """Change one value of a model's manifest, and keep the zip valid."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
        node = manifest = json.loads(old.read("model.json"))
        while (
            isinstance(node[key := rng.choice(list(node))], dict)
            and node[key]
            and rng.random() < 0.8
        ):
            node = node[key]
        node[key] = rng.choice([*_VALUES, {"$array": rng.choice(old.namelist())}])
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "model.json" else old.read(name))
    return buffer.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5000)
    count = parser.parse_args().count
    logging.disable()
    resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("A case hung."))
    with tempfile.TemporaryDirectory() as name:
        outcomes = run_cases(Path(name), count)
    print(dict(sorted(outcomes.items())))
    sys.exit(any("FAULT" in outcome for outcome in outcomes))


def run_cases(directory: Path, count: int) -> Counter:
    """Run `count` mutations in `directory`, and return the number of each outcome."""
    rows = np.arange(16)
    table = pd.DataFrame(
        {"path": [f"a/é {n}.wav" for n in rows], "start": rows / 4, "end": rows + 1.5}
    )
    table = table.assign(emotion=["anger", "sad"] * 8, speaker=["03", "3", "3", "O'Neil, P"] * 4)
    X = np.random.default_rng(0).normal(size=(16, 5)) + rows[:, None] % 2
    vectors, clean = directory / "v.npz", directory / "t.csv"
    np.savez(vectors, X=X, path=table["path"].to_numpy(str), start=table["start"], end=table["end"])
    table.to_csv(clean, index=False)
    table.to_excel(directory / "t.xlsx", index=False)
    table.to_parquet(directory / "t.parquet")
    table.to_json(directory / "t.jsonl", orient="records", lines=True)
    model = crossemo.run(clean, source=clean, features=vectors).model
    crossemo.save_model(model, directory / "t.crossemo")
    originals = {path.suffix: path.read_bytes() for path in directory.glob("t.*")}
    expected = crossemo.predict(clean, model=model, features=vectors)

    cases = [
        (".csv", "resaved", lambda content, rng: reformat_table(table, rng)),
        *((suffix, "damaged", corrupt_bytes) for suffix in [".csv", ".csv", *sorted(originals)]),
        (".crossemo", "edited", mutate_manifest),
    ]
    outcomes = Counter()
    for case_index in range(count):
        suffix, kind, mutate = cases[case_index % len(cases)]
        path = directory / f"case{suffix}"
        path.write_bytes(mutate(originals[suffix], random.Random(case_index)))
        signal.alarm(_TIMEOUT_SECONDS)
        try:
            corpus, model_argument = (clean, path) if suffix == ".crossemo" else (path, model)
            is_identical = crossemo.predict(corpus, model=model_argument, features=vectors).equals(
                expected
            )
            if kind == "edited":
                crossemo.run(clean, model=path, features=vectors, out=directory / "out")
            must_match = kind == "resaved" or (suffix, kind) == (".crossemo", "damaged")
            outcome = "FAULT: wrong result" if must_match and not is_identical else "used"
        except crossemo.CrossemoError:
            outcome = "FAULT: refused" if kind == "resaved" else "refused"
        except Exception:
            outcome = "FAULT: traceback"
            traceback.print_exc(-3)
        if "FAULT" in outcome:
            print(f"Case {case_index}, {kind} {suffix}: {outcome}", file=sys.stderr)
        outcomes[f"{kind} {suffix} {outcome}"] += 1
    signal.alarm(0)
    return outcomes


if __name__ == "__main__":
    main()
