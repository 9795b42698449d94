import pytest
from corpus_helpers import load_table


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "path,rater,emotion\na,1,anger\na,2,sad\n",
            "several rows with different labels for 1 clip",
        ),
        ("path,emotion\na,anger\n./a,angry\n", "several rows name the same audio"),
        ("path,emotion\na,4.5\nb,1.33\n", "ratings on a scale"),
        ("path;emotion\na;4,5\nb;-1\n", "ratings on a scale"),
        ("path,emotion\na,anger;sadness\nb,fear\n", "two or more emotions ('anger;sadness')"),
        ("path,emotion\na,Angry / Sad\n", "two or more emotions"),
        ("path,emotion\na,\"['ang', 'sad']\"\n", "two or more emotions"),
        ("path,emotion\na,tense+tired\nb,tense\n", "two or more emotions"),
        ("path,speaker\na,Host\nb,HOST\n", "'Host' and 'HOST' differ only in letter case"),
        ("path,speaker\na,Speaker 1\nb,speaker_1\n", "differ only in letter case, spacing"),
    ],
)
def test_ambiguous_values_cause_a_warning(tmp_path, caplog, content, message):
    assert len(load_table(tmp_path, content)) == content.count("\n") - 1
    assert message in caplog.text


def test_ordinary_values_cause_no_warning(tmp_path, caplog):
    content = "path,start,emotion,speaker\na,0,hot anger,1_11\na,5,n/a,11_1\nb,,low-key,B\n"
    load_table(tmp_path, content)
    assert not caplog.text
