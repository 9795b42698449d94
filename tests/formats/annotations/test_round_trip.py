"""Every format reads back the turns that it wrote, whatever the names and the text."""

import random

import pytest

from crossemo import CrossemoError
from crossemo.data.turns import Turn
from crossemo.formats.annotations import ANNOTATION_FORMATS, encode_turns, read_annotation

WRITTEN_FORMATS = [name for name, format in ANNOTATION_FORMATS.items() if format.write]
FORMATS_WITH_CHANNELS = {"rttm", "textgrid", "elan"}
FRAGMENTS = [
    "anger", "A", "Dr Smith", "Zoë Müller", "王小明", "😀", "speaker 1", "speaker_1", "channel 2",
    "words", "speaker", "emotion", "A - phones", "notes", "sil", "silence", "speech", "[noise]",
    "(laughs)", "<NA>", "NA", "<b>", "</v>", "<v X>", "&amp;", "&", "&#58;", '"', '""', "'", ":",
    "x: y", "]: ", "[", "+", "-", ">>", "!", "#", ";;", "%20", "\\N", "\\n", "\\", "{\\an8}",
    "-->", "00:00:01.000 --> 00:00:02.000", "12:30", "3", "1.5", "item [1]:", '"IntervalTier"',
    "NOTE", "(channel 1)", "]]>", "<!--", "=1+1", "...", "speaker=",
]  # fmt: skip


def make_text(generator):
    fragments = generator.choices(FRAGMENTS, k=generator.choice([1, 1, 2, 3]))
    return " ".join(generator.choice(["", " "]).join(fragments).split())


def make_turns(generator, has_channels):
    speakers = [make_text(generator) for _ in range(3)]
    speakers = generator.choice([speakers, speakers[:1], [""], [*speakers, ""]])
    channels = generator.choice([[None], [1, 2]]) if has_channels else [None]
    turns, start_ms = [], generator.randrange(2000)
    for index in range(generator.randint(2, 6)):
        end_ms = start_ms + generator.randint(1, 5000)
        speaker, channel = generator.choice(speakers), channels[index % len(channels)]
        turns.append(Turn(start_ms / 1000, end_ms / 1000, speaker, make_text(generator), channel))
        start_ms += generator.choice([end_ms - start_ms, generator.randint(1, 6000), 3_600_000])
    return turns


def write_and_read(directory, turns, format_name):
    path = directory / f"talk{ANNOTATION_FORMATS[format_name].suffix}"
    path.write_bytes(encode_turns(turns, format_name, "audio/my talk.wav"))
    (result,) = read_annotation(path).values()
    return result


@pytest.mark.parametrize("format_name", WRITTEN_FORMATS)
def test_hostile_names_and_text_are_read_back(tmp_path, format_name):
    generator = random.Random(0)
    for _ in range(150):
        turns = make_turns(generator, format_name in FORMATS_WITH_CHANNELS)
        assert write_and_read(tmp_path, turns, format_name) == turns


@pytest.mark.parametrize("format_name", WRITTEN_FORMATS)
def test_turns_without_text_are_read_back(tmp_path, format_name):
    turns = [Turn(0, 1.5, "A"), Turn(1, 2.25, "SPEAKER_01"), Turn(3, 4, "A")]
    turns += [Turn(5, 6, "speaker 1"), Turn(7, 8, "Dr Mary_Ann Lee"), Turn(9, 10, "NA")]
    assert write_and_read(tmp_path, turns, format_name) == turns


@pytest.mark.parametrize("format_name", WRITTEN_FORMATS)
def test_no_turns_are_read_back(tmp_path, format_name):
    assert write_and_read(tmp_path, [], format_name) == []


@pytest.mark.parametrize("format_name", WRITTEN_FORMATS)
def test_line_breaks_and_control_codes_become_spaces(tmp_path, format_name):
    turns = [Turn(1, 2, "A\r\nB", "one\n\ntwo\tthree\x00four")]
    assert write_and_read(tmp_path, turns, format_name) == [Turn(1, 2, "A B", "one two three four")]


@pytest.mark.parametrize("format_name", sorted(set(WRITTEN_FORMATS) - {"elan"}))
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, format_name, encoding, newline):
    turns = [Turn(1, 2, "Jürgen", "schöne Grüße für alle"), Turn(3, 4, "Käthe", "natürlich")]
    path = tmp_path / f"talk{ANNOTATION_FORMATS[format_name].suffix}"
    content = encode_turns(turns, format_name, "talk.wav").decode().rstrip()
    path.write_text(content, encoding, newline=newline)
    assert list(read_annotation(path).values()) == [turns]


def test_an_input_format_is_not_written():
    with pytest.raises(CrossemoError, match="'whisper' is only read"):
        encode_turns([], "whisper", "talk.wav")
