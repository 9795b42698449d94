"""The served page, in headless Chromium."""

import os
import re
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import pandas as pd
import pytest
from factories import make_conversation, make_speech, write_audio
from playwright.sync_api import expect, sync_playwright

import crossemo

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")]
expect.set_options(timeout=60_000)
PHONE_WIDTH_PX = 360
#: Collects every microphone stream that the page opens.
TRACK_STREAMS_SCRIPT = """() => {
  const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  window.streams = [];
  navigator.mediaDevices.getUserMedia = async (constraints) => {
    const stream = await getUserMedia(constraints);
    streams.push(stream);
    return stream;
  };
}"""
DROP_TEXT_FILE_SCRIPT = """() => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File(["words"], "notes.txt"));
  dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    microphone_path = tmp_path_factory.mktemp("page") / "microphone.wav"
    write_audio(microphone_path, make_conversation([0, 3], 7), 48000)
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone_path}",
        "--autoplay-policy=no-user-gesture-required",
        "--disable-quic",
    ]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def labels_path(tmp_path_factory):
    return tmp_path_factory.mktemp("labels") / "labels.csv"


@pytest.fixture(scope="module")
def address(start_server, corpora, labels_path):
    return start_server("--target", corpora[1], "--out", labels_path)[0]


@pytest.fixture
def open_page(browser, address, labels_path, request):
    """Return a function that opens a tab at phone width. The labels table starts empty."""
    labels_path.unlink(missing_ok=True)
    context = browser.new_context(viewport={"width": PHONE_WIDTH_PX, "height": 740})
    errors, requested_urls, allowed_prefixes = [], [], ["data:"]
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("request", lambda request: requested_urls.append(request.url))

    def open_tab(url=address):
        allowed_prefixes.append(url)
        page = context.new_page()
        page.goto(url)
        expect(page.locator("#answers button").first).to_be_visible()
        return page

    yield open_tab
    page = context.pages[0]
    if directory := os.environ.get("CROSSEMO_SCREENSHOTS"):
        page.screenshot(path=f"{directory}/{request.node.name}.png")
    page.set_viewport_size({"width": PHONE_WIDTH_PX, "height": 740})
    page_width = page.evaluate("document.documentElement.scrollWidth")
    context.close()
    assert page_width <= PHONE_WIDTH_PX
    assert not errors
    assert all(url.removeprefix("blob:").startswith((*allowed_prefixes,)) for url in requested_urls)


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture
def listen_page(page):
    page.get_by_role("link", name="Listen").click()
    return page


def read_labels(path):
    return pd.read_csv(path, keep_default_na=False)["emotion"].tolist()


def press_key(page, key, expected_status):
    page.keyboard.press(key)
    expect(page.locator("#label-status")).to_contain_text(expected_status)


def record_audio(page):
    stop_button = page.get_by_role("button", name="Stop")
    expect(stop_button).to_be_visible()
    page.wait_for_timeout(3000)
    stop_button.click()


def test_labelling_by_keyboard(page, labels_path):
    expect(page.locator("#answers button")).to_have_count(5)
    press_key(page, "1", "Saved: anger")
    press_key(page, "0", "can't tell")
    press_key(page, "4", "sadness")
    press_key(page, "u", "Took back")
    page.get_by_label("Another label").fill("<b>tense")
    page.keyboard.press("Enter")
    expect(page.locator("#answers")).to_contain_text("<b>tense")
    assert read_labels(labels_path) == ["anger", "", "<b>tense"]
    page.get_by_role("button", name="Adapt again").click()
    expect(page.locator("#changes")).to_contain_text("of 36 clips changed")


def test_two_tabs_keep_both_answers_and_undo_their_own(open_page, labels_path):
    first_tab, second_tab = open_page(), open_page()
    press_key(first_tab, "1", "Saved: anger")
    press_key(second_tab, "4", "Saved: sadness")
    assert read_labels(labels_path) == ["anger", "sadness"]
    first_tab.reload()
    expect(first_tab.locator("#progress")).to_contain_text("2 labelled")
    press_key(first_tab, "u", "Took back")
    assert read_labels(labels_path) == ["", "sadness"]


@pytest.mark.parametrize(("choice", "expected"), [("Keep", "sadness"), ("Replace", "anger")])
def test_conflicting_answer_asks_which_to_keep(page, address, labels_path, choice, expected):
    page.request.post(
        address + page.locator("#clip").get_attribute("src"), data={"label": "sadness"}
    )
    page.keyboard.press("1")
    page.get_by_role("dialog").get_by_role("button", name=choice).click()
    expect(page.locator("#label-status")).to_contain_text(expected)
    assert read_labels(labels_path) == [expected]


def test_answer_after_a_restart_labels_the_played_segment(open_page, start_server, tmp_path):
    played_path = write_audio(tmp_path / "target/b.wav", make_speech(1))
    options = "--target", played_path.parent, "--out", tmp_path / "labels.csv"
    address, process = start_server(*options)
    page = open_page(address)
    process.kill()
    process.wait()
    # This file takes the index of the segment that the page has played.
    write_audio(tmp_path / "target/a.wav", make_speech(0))
    start_server(*options, "--port", str(urlsplit(address).port))
    press_key(page, "1", "Saved: anger")
    assert pd.read_csv(tmp_path / "labels.csv")["path"].tolist() == ["target/b.wav"]


def test_misspelt_label_is_corrected_or_cancelled(page, labels_path):
    for choice in "Cancel", "Use neutral":
        page.get_by_label("Another label").fill("nuetral")
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("Did you mean 'neutral'?")
        assert not labels_path.exists()
        page.get_by_role("button", name=choice).click()
    expect(page.locator("#label-status")).to_contain_text("Saved: neutral")
    assert read_labels(labels_path) == ["neutral"]


def test_second_server_refuses_the_same_labels_table(page, corpora, model_file, labels_path):
    command = [sys.executable, "-m", "crossemo", "serve", "--port", "0"]
    command += ["--model", model_file, "--target", corpora[1]]
    process = subprocess.run(
        command, cwd=labels_path.parent, capture_output=True, text=True, timeout=300
    )
    assert process.returncode == 2
    assert "labels.csv is in use by another crossemo server" in process.stderr
    press_key(page, "1", "Saved: anger")


def test_double_click_gives_one_answer(page, labels_path):
    page.get_by_role("button", name="anger").hover()
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#label-status")).to_contain_text("Saved: anger")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    press_key(page, "4", "Saved: sadness")
    assert read_labels(labels_path) == ["anger", "sadness"]


def test_downloaded_model_has_the_latest_labels(page):
    page.get_by_label("Another label").fill("stressed")
    press_key(page, "Enter", "Saved: stressed")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == "model.crossemo"
    assert "stressed" in crossemo.load_model(download.value.path()).labels


@pytest.mark.parametrize("x", [26, 170], ids=["play_button", "seek_bar"])
def test_shortcuts_work_after_a_click_on_the_player(page, x):
    expect(page.locator("#clip")).to_have_js_property("readyState", 4)
    page.locator("#clip").click(position={"x": x, "y": 27})
    page.wait_for_timeout(200)
    press_key(page, "1", "Saved: anger")


def test_dragging_the_seek_bar_seeks(page):
    page.set_viewport_size({"width": 900, "height": 740})
    player = page.locator("#clip")
    expect(player).to_have_js_property("readyState", 4)
    player.evaluate("audio => { audio.pause(); audio.currentTime = 0; }")
    bounds = player.bounding_box()
    y = bounds["y"] + bounds["height"] / 2
    page.mouse.move(bounds["x"] + 0.3 * bounds["width"], y)
    page.mouse.down()
    page.wait_for_timeout(200)
    page.mouse.move(bounds["x"] + 0.7 * bounds["width"], y, steps=4)
    page.mouse.up()
    expect(player).to_have_js_property("seeking", False)
    assert 0.6 < player.evaluate("audio => audio.currentTime / audio.duration") < 0.9


def test_timeline_plays_on_click_and_by_keyboard(listen_page, tmp_path):
    page, name = listen_page, "<img src=x onerror=alert(1)>.wav"
    content = write_audio(tmp_path / "a.wav", make_conversation([2, 12, 22, 33], 38)).read_bytes()
    page.set_input_files("#file", {"name": name, "mimeType": "audio/wav", "buffer": content})
    expect(page.locator("#file-name")).to_have_text(name)
    expect(page.locator("#timeline .names")).to_contain_text("sadness")
    segments, player = page.locator("#lanes button"), page.locator("#player")

    bounds = page.locator("#lanes").bounding_box()
    page.mouse.click(bounds["x"] + bounds["width"] / 2, bounds["y"] + 5)
    position = player.evaluate("audio => (audio.pause(), audio.currentTime)")
    assert position == pytest.approx(19, abs=2)
    segments.first.focus()
    page.keyboard.press("End")
    expect(segments.last).to_be_focused()
    expect(page.locator("#listen-status")).to_contain_text("% sure")
    page.keyboard.press("Enter")
    assert player.evaluate("audio => !audio.paused && audio.currentTime") > 32


def test_microphone_is_off_after_a_double_click_and_stop(listen_page):
    listen_page.evaluate(TRACK_STREAMS_SCRIPT)
    listen_page.get_by_role("button", name="Record").dblclick()
    record_audio(listen_page)
    expect(listen_page.locator("#listen-status")).to_contain_text("% sure")
    states = listen_page.evaluate("streams.flatMap(s => s.getTracks()).map(t => t.readyState)")
    assert states == ["ended"]


def test_recording_is_kept_when_its_upload_fails(listen_page):
    page = listen_page
    page.route("**/predict", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Record").click()
    record_audio(page)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    with page.expect_download() as download:
        page.get_by_role("link", name="Save recording-1.webm").click()
    assert download.value.path().read_bytes().startswith(b"\x1a\x45\xdf\xa3")
    page.get_by_role("button", name="Upload again").click()
    expect(page.locator("#listen-status")).to_contain_text("% sure")
    expect(page.locator("#recordings")).to_be_hidden()


@pytest.mark.parametrize("status", [200, 422])
def test_late_reply_does_not_replace_a_newer_result(listen_page, tmp_path, status):
    page, delayed_routes = listen_page, []

    def delay_first_upload(route):
        delayed_routes.append(route)
        if len(delayed_routes) > 1:
            route.continue_()

    page.route("**/predict", delay_first_upload)
    with page.expect_request("**/predict"):
        page.set_input_files("#file", write_audio(tmp_path / "long.wav", make_speech(0)))
    page.set_input_files("#file", write_audio(tmp_path / "short.wav", make_speech(1)))
    expect(page.locator("#file-name")).to_have_text("short.wav")
    delayed_routes[0].fulfill(status=status, json={"labels": [], "segments": []})
    page.wait_for_timeout(500)
    assert "% sure" in page.locator("#listen-status").inner_text()
    expect(page.locator("#result")).to_be_visible()
    expect(page.locator("#error")).to_be_hidden()


def test_chart_of_one_segment_agrees_with_its_confidence(listen_page, tmp_path):
    segment = {"start": 0, "end": 2, "prediction": "anger", "confidence": 0.57}
    segment |= {"p_anger": 0.57, "p_sadness": 0.43}
    result = {"labels": ["anger", "sadness"], "segments": [segment]}
    listen_page.route("**/predict", lambda route: route.fulfill(json=result))
    listen_page.set_input_files("#file", write_audio(tmp_path / "a.wav", make_speech()))
    expect(listen_page.locator("#listen-status")).to_contain_text("anger, 57% sure")
    expect(listen_page.locator("#timeline .shares div")).to_have_text(["57%", "43%"])
    expect(listen_page.locator("#lanes .bar").first).to_have_attribute(
        "style", re.compile(r"width: 57%")
    )


def test_error_is_in_the_viewport_and_names_the_cause(page):
    page.set_viewport_size({"width": PHONE_WIDTH_PX, "height": 400})
    page.get_by_label("Another label").fill("   ")
    page.get_by_role("link", name="Download").scroll_into_view_if_needed()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("A label must name a class")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    assert page.evaluate("scrollY") > 150
    page.evaluate(DROP_TEXT_FILE_SCRIPT)
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"notes\.txt.*text, not audio"))
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
