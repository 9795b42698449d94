import numpy as np
import pandas as pd
import pytest
from factories import make_speech

from crossemo.features.base import Extractor
from crossemo.training.dataset import INT16_SCALE, Dataset

torch = pytest.importorskip("torch", reason="needs the 'deep' extra")
augmentation = pytest.importorskip("crossemo.training.augmentation")
vectors = pytest.importorskip("crossemo.training.vectors")


class MomentExtractor(Extractor):
    def extract(self, waveform):
        return np.array([len(waveform), np.abs(waveform).mean()], np.float32)


def test_telephone_removes_the_band_over_4_khz():
    torch.manual_seed(0)
    power = torch.fft.rfft(augmentation.apply_telephone(torch.randn(4, 16_000))).abs().square()
    assert power[:, 4200:].sum() < 1e-3 * power.sum()


def test_resumed_extraction_equals_uninterrupted_extraction(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "ROW_COUNTS", {"calls": (2, 2, 1), "sounds": (1, 1, 0)})
    waveforms = [make_speech(seed) for seed in range(3)]
    lengths = pd.Series(map(len, waveforms))
    table = pd.DataFrame({"length": lengths, "start": lengths.cumsum() - lengths})
    table = table.assign(source="calls", is_speech=[True, True, False])
    dataset = Dataset((np.concatenate(waveforms) * INT16_SCALE).astype(np.int16), table)
    rows, expected = vectors.extract_training_vectors(dataset, MomentExtractor(), tmp_path, 0)
    assert rows["channel"].value_counts().to_dict() == {
        "recorded": 3,
        "degraded": 3,
        "telephone": 1,
    }
    (tmp_path / "sounds-degraded.npy").unlink()
    _, actual = vectors.extract_training_vectors(dataset, MomentExtractor(), tmp_path, 0)
    np.testing.assert_array_equal(actual, expected)
