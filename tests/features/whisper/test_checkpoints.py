import socket
from dataclasses import asdict

import pytest
from factories import (
    make_speech,
)

from crossemo import CrossemoError
from crossemo.features.whisper.checkpoints import CHECKPOINTS
from crossemo.features.whisper.encoder import WhisperEncoder


def test_cached_weights_need_no_network(empty_cache, monkeypatch):
    tiny = CHECKPOINTS["whisper-tiny"]
    tiny.fetch_weights()
    attempts = []

    def raise_network_error(*arguments, **options):
        attempts.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket.socket, "connect", raise_network_error)
    monkeypatch.setattr(socket, "getaddrinfo", raise_network_error)
    assert WhisperEncoder(**asdict(tiny)).extract(make_speech()).shape == (384,)
    assert not attempts
    monkeypatch.setattr("huggingface_hub.hf_hub_download", raise_network_error)
    with pytest.raises(CrossemoError, match="set CROSSEMO_WEIGHTS"):
        tiny.fetch_weights()
