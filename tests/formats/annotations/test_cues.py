import pytest

from crossemo import CrossemoError
from crossemo.data.turns import Turn

TURNS = [Turn(1, 2.9, "Ann Lee", "one"), Turn(4, 6, "Bo", "two")]


def make_srt(*texts):
    return "".join(
        f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{text}\n\n"
        for n, text in enumerate(texts)
    )


@pytest.mark.parametrize(
    "template",
    [
        "<v {}>{}", "<v.loud {}><i>{}</i></v>", "[{}]: {}", "[{}] {}", "({}) {}", "{}: {}",
        "{}:{}",
        "- {}: {}", ">> {}: {}", "<b>{}:</b> {}", "{}:\n{}", "{}\uff1a{}", "{{\\an8}}{}: {}",
    ],
)  # fmt: skip
@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_speaker_prefixes(read_content, template, suffix):
    content = make_srt(template.format("Ann Lee", "one"), template.format("Bo", "two"))
    assert [turn[2:4] for turn in read_content(suffix, content)] == [t[2:4] for t in TURNS]


def test_identifiers_notes_settings_and_word_times_are_not_text(read_content):
    content = (
        "WEBVTT\nKind: captions\n\n5f1e-4c/12-0\n00:01.000 --> 00:02.900 align:start\n"
        "<v Ann Lee><00:00:01.100><c>one</c><00:00:02.000></v>\n\nNOTE checked\nby Bo\n\n"
        "5f1e-4c/13-0\n00:00:04.000 --> 00:00:06.000\n<v Bo>two</v>\n\nNOTE end"
    )
    assert read_content(".vtt", content) == TURNS


def test_unpadded_teams_times_count_milliseconds(read_content):
    assert read_content(".vtt", "0:0:3.70 --> 0:1:5.320\n<v A>x") == [Turn(3.07, 65.32, "A", "x")]
    assert read_content(".vtt", "00:03.70 --> 00:05.3\n<v A>x") == [Turn(3.7, 5.3, "A", "x")]


@pytest.mark.parametrize("separator", ["\n", "\n\n\n"])
def test_cue_numbers_are_not_text_whatever_the_blank_lines(read_content, separator):
    content = make_srt("one", "42", "three").replace("\n\n", separator)
    assert [turn.text for turn in read_content(".srt", content)] == ["one", "42", "three"]


def test_colon_in_a_sentence_is_no_speaker(read_content, caplog):
    texts = ["Good morning.", "Remember: be early.", "Bye at 12:30."]
    assert [turn[2:4] for turn in read_content(".srt", make_srt(*texts))] == [
        ("", t) for t in texts
    ]
    assert "'Remember'" in caplog.text


def test_captions_name_a_speaker_until_the_next(read_content, caplog):
    turns = read_content(".srt", make_srt("Ann: one", "two", "three", "Bo: four", "five"))
    assert [turn.speaker for turn in turns] == ["Ann", "Ann", "Ann", "Bo", "Bo"]
    assert "3 cues without a name" in caplog.text


def test_whisperx_cue_without_a_name_has_no_speaker(read_content, caplog):
    turns = read_content(".srt", make_srt("[A]: one", "Note: two", "[B]: three"))
    assert [turn.speaker for turn in turns] == ["A", "", "B"]
    assert "1 cue with no speaker" in caplog.text


def test_two_speakers_in_a_cue_both_get_it(read_content, caplog):
    turns = read_content(".srt", make_srt("- Ann: one\n- Bo: two"))
    assert turns == [Turn(0, 1, "Ann", "one"), Turn(0, 1, "Bo", "two")]
    assert "several speakers" in caplog.text


def test_sound_descriptions_are_left_out(read_content, caplog):
    turns = read_content(".srt", make_srt("[door slams]", "♪ ♪", "Silence"))
    assert turns == [Turn(2, 3, "", "Silence")]
    assert "'[door slams]' 1" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("00:00:01,000 -->", "00:00:01,000 ->", "line 6: expected times"),
        ("00:00:02,000", "soon", "line 6: expected times"),
        ("00:00:02,000", "00:00:00,500", "from 1 s to 0.5 s"),
    ],
)
def test_malformed_timing_is_named(read_content, old, new, message):
    with pytest.raises(CrossemoError, match=message):
        read_content(".srt", make_srt("one", "two").replace(old, new))


def test_lines_repeated_for_highlighting_are_read_once(read_content):
    underlined = make_srt("[A]: <u>good</u> morning", "[A]: good <u>morning</u>")
    assert read_content(".srt", underlined) == [Turn(0, 2, "A", "good morning")]
    rolling = make_srt("good<00:00:00.500><c> morning</c>", "good morning", "good morning\nto you")
    assert read_content(".vtt", rolling) == [
        Turn(0, 2, "", "good morning"),
        Turn(2, 3, "", "to you"),
    ]
