import shutil

import pandas as pd
import pytest
from factories import make_speech, write_audio
from fastapi.testclient import TestClient

import crossemo
from crossemo.server.access import AccessPolicy
from crossemo.server.app import create_app
from crossemo.server.limits import Limits
from crossemo.workflows.labelling import LabellingController

pytestmark = pytest.mark.slow


@pytest.fixture
def make_client(first_run, tmp_path):
    """Return a factory of clients for a target of two segments, of which one has two copies."""
    write_audio(tmp_path / "target/a.wav", make_speech(0))
    shutil.copy(write_audio(tmp_path / "target/b.wav", make_speech(1)), tmp_path / "target/c.wav")

    def create_client(token=None):
        corpus = crossemo.load_corpus(tmp_path / "target")
        controller = LabellingController(corpus, first_run.model, tmp_path / "labels.csv")
        app = create_app(first_run.model, controller, AccessPolicy(token=token), Limits())
        return TestClient(app, "http://localhost")

    return create_client


def get_segment_url(client, client_id=""):
    segment_id = client.get("/labelling", params={"client_id": client_id}).json()["segment_id"]
    return f"/labelling/segments/{segment_id}"


def test_one_answer_labels_every_copy_and_undo_clears_them(make_client, tmp_path):
    client = make_client()
    for label in "anger", "sadness":
        state = client.post(get_segment_url(client), json={"label": label}).json()
    assert state["segment_id"] is None
    labels = pd.read_csv(tmp_path / "labels.csv").set_index("path")["emotion"]
    assert labels["target/b.wav"] == labels["target/c.wav"] != labels["target/a.wav"]
    states = [client.post("/labelling/undo").json() for _ in range(3)]
    assert [state["undone"] for state in states] == [True, True, False]
    assert states[-1]["counts"] == {}


def test_conflicting_answer_needs_overwrite_and_undo_restores_the_other_answer(make_client):
    client = make_client()
    url = get_segment_url(client, "a")
    for _ in range(2):
        assert client.post(f"{url}?client_id=a", json={"label": "anger"}).status_code == 200
    conflict = client.post(f"{url}?client_id=b", json={"label": None})
    assert (conflict.status_code, conflict.json()["existing"]) == (409, "anger")
    state = client.post(f"{url}?client_id=b&overwrite=true", json={"label": None}).json()
    assert state["counts"] == {}
    assert not client.post("/labelling/undo?client_id=a").json()["undone"]
    state = client.post("/labelling/undo?client_id=b").json()
    assert (list(state["counts"]), state["unsure"]) == (["anger"], 0)


def test_abandoned_clients_do_not_withhold_segments(make_client):
    client = make_client()
    first_url, second_url, third_url = (get_segment_url(client, name) for name in "abc")
    assert first_url != second_url
    assert third_url in (first_url, second_url)


def test_misspelt_label_in_the_table_does_not_prevent_a_start(make_client, tmp_path, caplog):
    table = "path,start,end,speaker,emotion\ntarget/a.wav,,,,nuetral\n"
    (tmp_path / "labels.csv").write_text(table)
    client = make_client()
    assert "Did you mean 'neutral'" in caplog.text
    assert client.get("/labelling").json()["counts"] == {"nuetral": 1}
    response = client.post("/labelling/clips/1", json={"label": "nuetral"})
    assert (response.status_code, response.json()["suggestion"]) == (422, "neutral")


def test_segment_routes_are_guarded(make_client):
    client = make_client(token="a-long-enough-secret")
    assert client.get("/labelling/segments/1").status_code == 401
    assert client.post("/labelling/segments/1", json={}).status_code == 401
    client.headers["Authorization"] = "Bearer a-long-enough-secret"
    url = get_segment_url(client)
    assert client.get(url, headers={"Host": "other.example"}).status_code == 403
    assert client.post(url, json={}, headers={"Origin": "http://other.example"}).status_code == 403
    assert client.post(url, json={"label": "x" * 2**16}).status_code == 413
    assert client.post("/labelling/segments/1", json={}).status_code == 422
    assert client.get("/labelling").json()["unsure"] == 0
