import pytest
from corpus_helpers import load_table

from crossemo import CrossemoError, load_corpus


def test_conditions_filter_rows(tmp_path):
    load_table(
        tmp_path, "path,age,Split_Set,emotion\na,61,Test1,sad\nb,9,Train,joy\nc,,Test2,sad\n"
    )

    def select_paths(conditions):
        return "".join(load_corpus(f"{tmp_path / 't.csv'}::{conditions}").table["path"])

    assert select_paths("age>=60") == "a"
    assert select_paths("age<60") == "b"
    assert select_paths("split_set=test1,TEST2") == "ac"
    assert select_paths("emotion=Sad::Split_Set!=Test1") == "c"
    for conditions, message in [
        ("agee>1", "Did you mean 'age'"),
        ("age>old", "needs a number"),
        ("Split_Set=Dev", "It has: Test1 1"),
        ("age", "Write it like"),
    ]:
        with pytest.raises(CrossemoError, match=message):
            select_paths(conditions)
