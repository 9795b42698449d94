import numpy as np
import pytest

from crossemo.features.whisper.mel import apply_mel_filters, compute_mel_filters


@pytest.mark.parametrize("band_count", [26, 40, 80, 128])
@pytest.mark.parametrize("frame_count", [3, 50, 301])
def test_skipping_zeros_gives_the_bits_of_the_dense_product(band_count, frame_count):
    power = np.random.default_rng(0).random((frame_count, 201), np.float32) ** 8
    expected = np.einsum("tf,fb->tb", power, compute_mel_filters(band_count))
    np.testing.assert_array_equal(apply_mel_filters(power, band_count), expected)
