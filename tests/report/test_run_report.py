"""The report and the terminal summary of `run`."""

import html
import json
import re
import shutil

import numpy as np
import pytest
from factories import copy_with_changes, make_clusters, make_segments, write_vector_corpora

import crossemo
from crossemo.cli.printing import print_run_summary
from crossemo.report.timelines import build_timelines

LONG_LABEL = "frustrated_or_irritated_with_the_interviewer"


def run_vectors(directory, target=None, *, transform=None, labelled_step=None, **options):
    (source_table, target_table), features = write_vector_corpora(
        directory, source=make_clusters(0), target=target or make_clusters(1)
    )
    if labelled_step:
        options["labelled"] = copy_with_changes(
            target_table, "labelled.csv", lambda table: table.iloc[::labelled_step]
        )
    if transform:
        target_table = copy_with_changes(target_table, "changed.csv", transform)
    return crossemo.run(
        target_table, source=source_table, features=features, out=directory / "out", **options
    )


def read_text(result, section=None):
    page = result.report.read_text("utf-8").partition("<main>")[2]
    if section:
        page = page.partition(f'<section id="{section}">')[2].partition("</section>")[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page)).split())


def test_opens_with_findings_trust_and_next_steps_without_jargon(tmp_path):
    result = run_vectors(tmp_path)
    headings = re.findall("<h2>(.*?)</h2>", result.report.read_text("utf-8"))
    assert headings[:3] == ["What was found", "How far to trust it", "What to do next"]
    shares = result.predictions["prediction"].value_counts(normalize=True)
    match = re.search(r"Of 96 clips of speech, (\d+)% sounded like (\w+)", read_text(result))
    assert (int(match[1]), shares[match[2]]) == (round(100 * shares.max()), shares.max())
    opening, _, details = read_text(result).partition(" Scores ")
    assert not re.search("UAR|F1|transductive|mixture|unadapted", opening)
    assert "adaptation weight" in details
    assert "trust" not in details.lower()


def test_unlabelled_target_says_how_to_measure_accuracy(tmp_path):
    result = run_vectors(tmp_path, transform=lambda table: table.drop(columns="emotion"))
    assert "Accuracy was not checked" in read_text(result, "trust")
    assert "--truth check.csv" in read_text(result, "next")


def test_four_clips_get_a_wide_interval_and_no_test(tmp_path):
    result = run_vectors(tmp_path, make_clusters(1, speakers=1, each=1, noise=0.1))
    metrics = json.loads(result.report.with_name("metrics.json").read_text())
    assert metrics["intervals"]["accuracy"] == pytest.approx([0.51, 1], abs=0.01)
    assert "expect 51% to 100%" in read_text(result, "trust")
    assert "Check more clips" in read_text(result, "next")
    assert "too few clips to tell that from chance" in read_text(result)


def test_majority_baseline_and_zero_recall_are_in_report_and_terminal(tmp_path, capsys):
    X, y, speakers = make_clusters(1, each=5, classes=("neutral",), noise=0.1)
    y[:3] = "sadness"
    result = run_vectors(tmp_path, (X, y, speakers), method="none")
    print_run_summary(result)
    stdout = capsys.readouterr().out
    for text in stdout, read_text(result, "trust"):
        assert "Always guessing neutral would be right for 85%, so the model is no better" in text
        assert "never recognised sadness (0 of 3 clips)." in text
    assert re.search(r"Accuracy +85.0 .* always guessing 85.0", stdout)
    assert "--labelled todo.csv" in read_text(result, "next")
    assert result.metrics["per_speaker"]["01"]["majority_accuracy"] == 0.6
    page = result.report.read_text("utf-8")
    assert page.count("<th>Accuracy</th>") == page.count("Accuracy</th><th>Always guessing") == 3


@pytest.mark.parametrize("is_unfamiliar", [False, True])
@pytest.mark.parametrize("baseline_weight", [0.5, 0.9])
def test_opening_states_the_target_fit(tmp_path, monkeypatch, is_unfamiliar, baseline_weight):
    target_fit = {"is_unfamiliar": is_unfamiliar, "baseline_weight": baseline_weight}
    target_fit["unfamiliar_share"] = 0.8 if is_unfamiliar else None
    monkeypatch.setattr("crossemo.workflows.run.job.assess_target", lambda *_: target_fit)
    text = read_text(run_vectors(tmp_path, method="none"), "trust")
    assert ("unlike anything that the model knows. 80%" in text) == is_unfamiliar
    assert ("treated as ordinary conversation" in text) == (baseline_weight > 0.5)


def test_uncertain_clips_are_counted(tmp_path, capsys):
    result = run_vectors(tmp_path, make_clusters(1, noise=2), min_confidence=0.9)
    count = (result.predictions["prediction"] == "uncertain").sum()
    assert f"{count} clips ({count / 96:.0%}) are marked uncertain" in read_text(result, "found")
    confident = result.metrics["confident"]
    assert f"On the {confident['coverage']:.0%} of clips where" in read_text(result, "trust")
    print_run_summary(result)
    assert f"not uncertain: {100 * confident['accuracy']:.1f}" in capsys.readouterr().out


@pytest.mark.parametrize(("labelled_step", "human_count"), [(12, 8), (1, 96)])
def test_human_labels_are_counted_but_have_no_confidence(tmp_path, labelled_step, human_count):
    result = run_vectors(tmp_path, labelled_step=labelled_step)
    assert f"You labelled {human_count} clips yourself" in read_text(result, "found")
    page = result.report.read_text("utf-8")
    histogram = page.partition("Histogram of confidence")[2].partition("</svg>")[0]
    assert sum(map(int, re.findall(r">(\d+)</text>", histogram))) == 96 - human_count


def test_scores_on_training_clips_make_no_forecast(tmp_path):
    (table,), features = write_vector_corpora(tmp_path, source=make_clusters(0))
    result = crossemo.run(table, source=table, features=features, out=tmp_path / "out")
    assert "trained on these very clips" in read_text(result, "trust")
    assert "expect" not in read_text(result, "trust")
    assert "Measure the accuracy" in read_text(result, "next")


def test_labels_are_escaped(tmp_path):
    result = run_vectors(tmp_path, mapping={"anger": "<b>cross</b>"})
    assert "<b>" not in result.report.read_text("utf-8")
    assert "<b>cross</b>" in read_text(result, "found")


@pytest.mark.slow
def test_layout_holds_on_phone_desktop_and_paper_in_both_themes(tmp_path, monkeypatch):
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    # Precomputed vectors have no times, so the timelines get those of one long recording.
    segments = make_segments(40.0 * np.arange(96), 40.0 * np.arange(96) + 30)
    monkeypatch.setattr(
        "crossemo.report.run.build_timelines",
        lambda _, *arguments: build_timelines(segments, *arguments),
    )
    result = run_vectors(tmp_path, mapping={"anger": LONG_LABEL}, min_confidence=0.9)
    find_overflow = """() => [...document.querySelectorAll(
        'html, .scroll, th, td, .timeline > span, .legend, .headline, .advice li'
    )].filter(node => node.scrollWidth > node.clientWidth + 1).map(node => node.outerHTML)"""
    with sync_api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable_path).new_page()
        page.goto(result.report.as_uri())
        assert LONG_LABEL in page.inner_text(".timeline")
        for width, media, theme, expected_background in [
            (375, "screen", "light", "rgb(255, 255, 255)"),
            (1200, "screen", "dark", "rgb(20, 24, 31)"),
            (688, "print", "dark", "rgb(255, 255, 255)"),
        ]:
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(media=media, color_scheme=theme)
            assert page.evaluate(find_overflow) == []
            background = page.evaluate("getComputedStyle(document.body).backgroundColor")
            assert background == expected_background
