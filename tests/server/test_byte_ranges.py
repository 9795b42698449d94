import pytest

from crossemo.server.byte_ranges import make_range_response

CONTENT = b"0123456789"


@pytest.mark.parametrize(
    ("header", "status", "body", "content_range"),
    [
        ("bytes=0-", 206, CONTENT, "bytes 0-9/10"),
        ("bytes=2-4", 206, b"234", "bytes 2-4/10"),
        ("bytes=8-99", 206, b"89", "bytes 8-9/10"),
        ("bytes=-3", 206, b"789", "bytes 7-9/10"),
        ("bytes=-99", 206, CONTENT, "bytes 0-9/10"),
        ("bytes=10-", 416, b"", "bytes */10"),
        ("bytes=-0", 416, b"", "bytes */10"),
        ("bytes=-", 200, CONTENT, None),
        ("bytes=0-1,4-5", 200, CONTENT, None),
        ("", 200, CONTENT, None),
    ],
)
def test_range_header_selects_bytes(header, status, body, content_range):
    response = make_range_response(CONTENT, "audio/wav", {"range": header})
    assert (response.status_code, response.body) == (status, body)
    assert response.headers.get("content-range") == content_range
