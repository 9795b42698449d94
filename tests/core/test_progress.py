import pytest

from crossemo.core.progress import (
    capture_warnings,
    collect_warnings,
    format_timestamp,
    record_warning,
)


def test_a_nested_collector_shares_an_outer_list_that_is_still_empty(caplog):
    with collect_warnings() as outer_messages:
        with collect_warnings():
            record_warning("first")
        record_warning("first")
    assert outer_messages == caplog.messages == ["first"]
    with collect_warnings() as later_messages:
        assert later_messages == []


def test_capture_warnings_hides_messages_from_the_log_and_the_outer_list(caplog):
    with collect_warnings() as outer_messages, capture_warnings() as messages:
        record_warning("first")
    assert (messages, outer_messages, caplog.messages) == (["first"], [], [])


@pytest.mark.parametrize(("seconds", "expected"), [(0, "0:00"), (247, "4:07"), (3847, "1:04:07")])
def test_format_timestamp(seconds, expected):
    assert format_timestamp(seconds) == expected
