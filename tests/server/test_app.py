import json
import mimetypes
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pandas as pd
import pytest
from factories import SAMPLE_RATE, make_conversation, make_speech, write_audio
from fastapi.testclient import TestClient
from starlette.websockets import WebSocketDisconnect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import crossemo
from crossemo import CrossemoError
from crossemo.audio.synthesis import encode_wav
from crossemo.server.access import AccessPolicy
from crossemo.server.app import create_app
from crossemo.server.limits import Limits

# Every test needs the fitted model of `first_run`.
pytestmark = pytest.mark.slow
TOKEN = "a-long-enough-secret"
STREAM_URL = "ws://localhost/stream"


@pytest.fixture
def make_client(first_run):
    def create_client(access=None, **limits):
        app = create_app(first_run.model, None, access or AccessPolicy(), Limits(**limits))
        return TestClient(app, "http://localhost")

    return create_client


def upload_file(http_client, content, **options):
    return http_client.post("/predict", files={"file": ("a.wav", content)}, **options)


def test_page_media_types_ignore_the_system_registry(make_client, monkeypatch):
    mimetypes.init()
    expected = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}
    for suffix in expected:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"
    for path, suffix in ("/main.js", ".js"), ("/style.css", ".css"), ("/", ".html"):
        assert (
            make_client().get(path).headers["Content-Type"] == f"{expected[suffix]}; charset=utf-8"
        )


def test_health_and_openapi(make_client):
    assert make_client().get("/health").json()["status"] == "ok"
    assert {"/health", "/predict"} <= set(make_client().get("/openapi.json").json()["paths"])


@pytest.mark.parametrize(
    "waveform", [make_speech(), make_conversation([2, 31], 36), np.zeros(SAMPLE_RATE)]
)
def test_upload_result_equals_predict(make_client, model_file, tmp_path, waveform, empty_cache):
    file = write_audio(tmp_path / "a.m4a", waveform, 44100, "aac")
    segments = pd.DataFrame(upload_file(make_client(), file.read_bytes()).json()["segments"])
    assert not (empty_cache / "vectors.sqlite").exists(), "nothing of an upload is kept"
    expected = crossemo.predict(file, model=model_file)[segments.columns]
    pd.testing.assert_frame_equal(segments.fillna(np.nan), expected, check_dtype=False, atol=1e-5)


def test_an_upload_cannot_name_another_file(make_client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    private = write_audio(tmp_path / "private.aac", make_speech(), codec="aac", container="adts")
    for content in [
        "ffconcat version 1.0\nfile private.aac\n",
        f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nfile:{private}\n#EXT-X-ENDLIST\n",
        "",
    ]:
        assert upload_file(make_client(), content.encode()).status_code == 422


def test_limits(make_client):
    content = encode_wav(make_speech())
    assert upload_file(make_client(max_upload_bytes=9999), content).status_code == 413
    assert upload_file(make_client(max_upload_seconds=1), content).status_code == 413
    chunks = (b"--x\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\n", content)
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    chunked = make_client(max_upload_bytes=9999).post(
        "/predict", content=iter(chunks), headers=headers
    )
    assert chunked.status_code == 413
    busy = upload_file(make_client(max_upload_count=0), content)
    assert (busy.status_code, busy.headers["Retry-After"]) == (503, "1")
    single_upload_client = make_client(max_upload_count=1)
    assert [
        upload_file(single_upload_client, body).status_code for body in (b"x", content, content)
    ] == [422, 200, 200]
    with make_client(max_stream_count=0).websocket_connect(STREAM_URL) as socket:
        assert socket.receive()["code"] == 1013
    with make_client().websocket_connect(f"{STREAM_URL}?hop=0") as socket:
        assert "hop" in socket.receive()["reason"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
    ],
)
def test_foreign_hosts_and_origins_are_refused(make_client, headers):
    assert make_client().get("/health", headers={"Origin": "http://localhost"}).status_code == 200
    assert make_client().get("/health", headers=headers).status_code == 403
    with (
        pytest.raises(WebSocketDisconnect),
        make_client().websocket_connect(STREAM_URL, headers=headers),
    ):
        pass


def test_any_other_address_needs_a_token(make_client):
    for host, names in ("0.0.0.0", ()), ("127.0.0.1", ["lab.example"]):
        with pytest.raises(CrossemoError, match="CROSSEMO_TOKEN"):
            AccessPolicy.for_host(host, None, names)
    token_client = make_client(AccessPolicy.for_host("0.0.0.0", TOKEN))
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    assert (
        token_client.get("/health").status_code
        == token_client.get("/?token=wrong").status_code
        == 401
    )
    assert token_client.get("/health", headers=bearer).status_code == 200
    assert (
        token_client.get("/health", headers=bearer | {"Host": "other.example"}).status_code == 403
    )
    with pytest.raises(WebSocketDisconnect), token_client.websocket_connect(STREAM_URL):
        pass
    assert token_client.get(f"/?token={TOKEN}").url == "http://localhost/"
    assert token_client.get("/health").status_code == 200


def test_a_real_server_streams_and_serves_many_clients(start_server, model_file):
    address, _ = start_server()
    assert address.startswith("http://127.0.0.1:")
    raw = encode_wav(make_conversation([0, 4], 8))[44:]
    with connect(f"ws{address[4:]}stream?hop=2", proxy=None) as socket:
        for offset in range(0, len(raw), 6400):
            socket.send(raw[offset : offset + 6400])
        socket.send("end")
        segments = [json.loads(message) for message in socket]
    expected = list(crossemo.stream(raw, sample_rate=SAMPLE_RATE, model=model_file, hop=2))
    pd.testing.assert_frame_equal(pd.DataFrame(segments), pd.DataFrame(expected), atol=1e-4)
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws{address[4:]}stream", origin="http://other.example", proxy=None)

    with httpx.Client(base_url=address, timeout=120, trust_env=False) as http_client:

        def get_confidence(seed):
            return upload_file(http_client, encode_wav(make_speech(seed))).json()["segments"][0][
                "confidence"
            ]

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(get_confidence, range(16))) == list(map(get_confidence, range(16)))


def test_confirmed_labels_survive_a_kill_and_a_restart_resumes(
    start_server, corpora, model_file, tmp_path
):
    options = "--target", corpora[1], "--out", tmp_path / "labels.csv"
    address, process = start_server(*options)
    with httpx.Client(base_url=address + "labelling", timeout=120, trust_env=False) as http_client:
        state, offered_indices = http_client.get(address + "labelling").json(), []
        assert "prediction" not in json.dumps(state)
        for label in "Angry", None, "=stressed", "sad":
            offered_indices.append(state["clip"])
            state = http_client.post(f"clips/{state['clip']}", json={"label": label}).json()
        assert http_client.post("undo").json()["clip"] == offered_indices[3]
        assert http_client.get(f"clips/{offered_indices[0]}").content[:4] == b"RIFF"
        for clip in "36", "-1", "..%2Flabels.csv":
            assert http_client.get(f"clips/{clip}").status_code in (404, 422)
    process.kill()
    process.wait()
    saved = crossemo.load_corpus(tmp_path / "labels.csv").table
    assert saved["emotion"].tolist() == ["anger", "", "=stressed", ""]

    address, _ = start_server(*options)
    with httpx.Client(base_url=address + "labelling", timeout=120, trust_env=False) as http_client:
        state = http_client.get(address + "labelling").json()
        assert (state["counts"], state["unsure"]) == ({"anger": 1, "=stressed": 1}, 1)
        assert state["clip"] not in offered_indices[:3]
        http_client.post(f"clips/{state['clip']}", json={"label": "neutral"})
        (tmp_path / "m.crossemo").write_bytes(http_client.get("model.crossemo").content)
        assert sum(http_client.post("adapt").json()["after"].values()) == 36
    expected = crossemo.run(corpora[1], model=model_file, labelled=tmp_path / "labels.csv")
    served = crossemo.predict(corpora[1], model=tmp_path / "m.crossemo")
    # `run` outputs the human label of a labelled clip, and `predict` the model's.
    is_predicted = expected.predictions["label_source"] == "model"
    assert is_predicted.sum() == 33
    pd.testing.assert_frame_equal(
        served[is_predicted], expected.predictions.loc[is_predicted, served.columns], atol=1e-3
    )


def test_the_table_of_labels_never_replaces_another_file(corpora, model_file, tmp_path, cli):
    (tmp_path / "mine.csv").write_text("name,score\na,1\n")
    options = "--target", corpora[1], "--model", model_file, "--port", 0
    status, _, stderr = cli("serve", *options, "--out", tmp_path / "mine.csv")
    assert status == 2
    assert "not a table of labels" in stderr
