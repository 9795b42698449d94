import pytest

from crossemo import CrossemoError
from crossemo.data.turns import Turn

DOCUMENT = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT VERSION="3.0">
<HEADER TIME_UNITS="milliseconds"><MEDIA_DESCRIPTOR MEDIA_URL="talk.wav"/></HEADER>
<TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="1000"/><TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="2900"/>
</TIME_ORDER>
<TIER TIER_ID="ref@A" PARTICIPANT="Ann"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2">
<ANNOTATION_VALUE/></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="tx@A" PARENT_REF="ref@A"><ANNOTATION>
<REF_ANNOTATION ANNOTATION_ID="a2" ANNOTATION_REF="a1">
<ANNOTATION_VALUE>one</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>
</ANNOTATION_DOCUMENT>"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", Turn(1, 2.9, "Ann", "one")),
        (' PARTICIPANT="Ann"', "", Turn(1, 2.9, "A", "one")),
        ("tx@A", "gloss@A", Turn(1, 2.9, "Ann")),
        ('"talk.wav"', '"talk.wav" TIME_ORIGIN="500"', Turn(1.5, 3.4, "Ann", "one")),
    ],
)
def test_top_level_tier_gives_the_turn(read_content, old, new, expected):
    assert read_content(".eaf", DOCUMENT.replace(old, new)) == [expected]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</TIME_ORDER>", "", "not a valid ELAN file: mismatched tag: line"),
        (' TIME_VALUE="2900"', "", "a1 of the tier 'ref@A' has no time"),
        ('REF2="ts2"', 'REF2="ts9"', "'ts9' is missing"),
        ("milliseconds", "PAL-frames", "TIME_UNITS 'PAL-frames'"),
    ],
)
def test_malformed_file_names_the_cause(read_content, old, new, message):
    with pytest.raises(CrossemoError, match=message):
        read_content(".eaf", DOCUMENT.replace(old, new))
