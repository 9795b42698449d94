"""The same speech gets the same label, in whatever form it was saved."""

import numpy as np
import pytest
from audio_variants import AUDIO_VARIANTS, write_audio_variant

import crossemo
from crossemo.audio.decode import read_blocks

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def labelled_waveforms(corpora):
    waveforms = [
        next(read_blocks(region)) for region in crossemo.load_corpus(corpora[0]).list_regions()[::3]
    ]
    return waveforms, crossemo.load_corpus(corpora[0]).table["emotion"][::3].to_numpy()


@pytest.mark.parametrize("form", AUDIO_VARIANTS)
def test_predictions_are_robust_to_the_audio_variant(labelled_waveforms, first_run, tmp_path, form):
    waveforms, y_true = labelled_waveforms
    predictions = crossemo.predict(
        write_audio_variant(waveforms, tmp_path, form), model=first_run.model.to_unadapted()
    )
    assert np.mean(predictions["prediction"] == y_true) >= 0.9
