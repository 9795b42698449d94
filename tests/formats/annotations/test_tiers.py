import pytest

from crossemo import CrossemoError
from crossemo.data.turns import Turn
from crossemo.formats.annotations.tiers import Tier, convert_tiers_to_turns, convert_turns_to_tiers

WORDS = [(1, 2, "good"), (2, 3, "morning")]
PHONES = [(1, 1.5, "g"), (1.5, 3, "m")]
SILENCE_LABELS = [
    "sil", "SIL", "sp", "<sil>", "[silence]", "silent", "Pause", "<p:>", "{SL}", "<eps>", "#", "_",
    "non-speech", "no_speech", "noise", "(0.4)", "pau", "!SIL",
]  # fmt: skip


def convert(*tiers):
    return convert_tiers_to_turns([Tier(*tier) for tier in tiers], "talk.TextGrid")


@pytest.mark.parametrize(
    ("word_tier", "phone_tier", "speaker"),
    [
        ("words", "phones", ""),
        ("Word", "Phoneme", ""),
        ("ORT-MAU", "KAN-MAU", ""),
        ("TokensAlign", "PhonAlign", ""),
        ("A - words", "A - phones", "A"),
        ("Mary-Ann_word", "Mary-Ann_phone", "Mary-Ann"),
        ("words@Speaker 1", "phones@Speaker 1", "Speaker 1"),
        ("words (A)", "A [syllables]", "A"),
    ],
)
def test_aligner_tiers_give_each_word_once(word_tier, phone_tier, speaker, caplog):
    turns = convert((phone_tier, PHONES), (word_tier, WORDS))
    assert turns == [Turn(1, 2, speaker, "good"), Turn(2, 3, speaker, "morning")]
    assert f"ignored the tiers '{phone_tier}'" in caplog.text


@pytest.mark.parametrize("label", SILENCE_LABELS)
def test_silence_label_is_neither_a_speaker_nor_speech(label, caplog):
    assert convert(("speaker", [(0, 1, label), (1, 2, "A")])) == [Turn(1, 2, "A")]
    assert convert(("A", [(0, 1, label), (1, 2, "speech")])) == [Turn(1, 2, "A")]
    assert f"'{label}' 1" in caplog.text


def test_praat_silences_tier_has_no_speaker():
    assert convert(("silences", [(0, 1, "silent"), (1, 2, "sounding")])) == [Turn(1, 2)]


def test_pause_is_a_word_where_pauses_are_empty():
    turns = convert(("words", [(1, 2, "pause"), (3, 4, "it")]))
    assert [turn.text for turn in turns] == ["pause", "it"]


def test_speaker_tier_takes_text_from_the_word_tier(caplog):
    turns = convert(("Speaker", [(1, 3, "A"), (4, 5, "B")]), ("words", [*WORDS, (8, 9, "bye")]))
    assert turns == [Turn(1, 3, "A", "good morning"), Turn(4, 5, "B")]
    assert "1 interval of the transcript" in caplog.text


def test_partial_word_tier_loses_no_utterance():
    turns = convert(("A", [(1, 3, "good morning"), (5, 6, "bye")]), ("A - words", WORDS))
    assert [turn[:2] for turn in turns] == [(1, 3), (5, 6)]


def test_comment_tier_is_a_speaker_only_in_quotes():
    assert convert(("A", [(1, 2, "hi")]), ("notes", [(3, 4, "door")])) == [Turn(1, 2, "A", "hi")]
    assert convert(('"notes"', [(3, 4, "door")])) == [Turn(3, 4, "notes", "door")]


def test_tier_names_keep_channels_and_overlaps():
    turns = [
        Turn(0, 2, "A", "anger", 1),
        Turn(1, 3, "A", "fear", 1),
        Turn(1, 2, "channel 2", "a", 2),
    ]
    names = [tier.name for tier in convert_turns_to_tiers(turns)]
    assert names == ["A (channel 1)", "A (channel 1)+", "channel 2"]


def test_unknown_tier_that_misses_the_transcript_is_refused():
    with pytest.raises(CrossemoError, match="outside the turns of 'bell'"):
        convert(("words", WORDS), ("bell", [(8, 9, "ring")]))
