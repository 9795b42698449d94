"""Loading corpora in tests."""

from crossemo import load_corpus


def load_table(tmp_path, content, name="t.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_corpus(tmp_path / name).table


def load_rows(directory, *columns, layout, **options):
    corpus = load_corpus(directory, **options)
    assert corpus.layout == layout
    return sorted(map(tuple, corpus.table[list(columns or ["speaker", "emotion"])].to_numpy()))
