"""Random rooms, noise, microphones and telephone lines, on waveforms of shape (rows, time)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from crossemo.audio.normalisation import TARGET_RMS
from crossemo.data.recording import SAMPLE_RATE

_IMPULSE_RESPONSE_SAMPLES = 12_000
# The standard deviation of a microphone's frequency response.
_EQUALISER_DECIBELS = 3.0


def draw_uniform(rows: Tensor, low: float, high: float) -> Tensor:
    """Return a uniform random value for each of `rows`, with shape (rows, 1)."""
    return low + (high - low) * torch.rand(len(rows), 1, device=rows.device)


def draw_mask(rows: Tensor, probability: float) -> Tensor:
    """Return True with `probability` for each of `rows`, with shape (rows, 1)."""
    return draw_uniform(rows, 0, 1) < probability


def draw_curves(rows: Tensor, knot_count: int, length: int) -> Tensor:
    """Return piecewise linear curves through standard normal knots, with shape (rows, length)."""
    knots = torch.randn(len(rows), 1, knot_count, device=rows.device)
    return functional.interpolate(knots, length, mode="linear", align_corners=True)[:, 0]


def measure_active_level(waveforms: Tensor) -> Tensor:
    """Return the root mean square of the frames within 30 dB of the peak, with shape (rows, 1)."""
    power = waveforms.unfold(1, 400, 400).square().mean(dim=2)
    is_active = power >= power.amax(dim=1, keepdim=True) * 1e-3
    return ((power * is_active).sum(1, keepdim=True) / is_active.sum(1, keepdim=True)).sqrt() + 1e-8


def normalise_levels(waveforms: Tensor) -> Tensor:
    """Return each row at the level that extraction gives it."""
    return waveforms * (TARGET_RMS / measure_active_level(waveforms))


def apply_telephone(waveforms: Tensor) -> Tensor:
    """Return each row in a random telephone band, with 8-bit mu-law quantisation noise."""
    compressed = torch.log1p(255 * normalise_levels(waveforms).abs()) / math.log(256)
    quantised = waveforms.sign() * (256 ** ((compressed * 127).round() / 127) - 1) / 255
    spectrum, hertz = _compute_spectrum(quantised)
    response = torch.rsqrt(1 + (draw_uniform(waveforms, 50, 330) / hertz) ** 8)
    response = response * torch.sigmoid((draw_uniform(waveforms, 3300, 3850) - hertz) / 30)
    return torch.fft.irfft(spectrum * response)[:, : waveforms.shape[1]]


def degrade_channel(waveforms: Tensor, backgrounds: Tensor, probability: float) -> Tensor:
    """Pass each row through a random room, noise, microphone and telephone line.

    Args:
        waveforms: Clean audio.
        backgrounds: Sounds of the same shape, which some rows get as background.
        probability: The probability of a room, and that of noise. The others scale with it.

    Returns:
        Waveforms of the same shape, at the level that extraction gives them.
    """
    spectrum, hertz = _compute_spectrum(waveforms)
    response = torch.fft.rfft(_draw_impulse_responses(waveforms), 2 * (len(hertz) - 1))
    spectrum = torch.where(draw_mask(waveforms, probability), spectrum * response, spectrum)
    curves = draw_curves(waveforms, 9, 512)[:, (511 * (hertz / hertz[-1]).sqrt()).long()]
    spectrum = spectrum * 10 ** (curves * draw_mask(curves, probability) * _EQUALISER_DECIBELS / 20)
    # Lossy codecs and cheap microphones lose the highest frequencies.
    cutoff = torch.where(draw_mask(curves, probability / 4), draw_uniform(curves, 4500, 7800), 1e5)
    spectrum = spectrum * torch.sigmoid((cutoff - hertz) / 60)
    degraded = normalise_levels(torch.fft.irfft(spectrum)[:, : waveforms.shape[1]])

    colour = hertz.clamp(min=40) ** draw_uniform(curves, -1, 0) * 10 ** (curves.roll(1, 0) / 5)
    noise = torch.fft.irfft(torch.randn_like(spectrum) * colour)[:, : waveforms.shape[1]]
    for sound, share, lowest_ratio in (noise, 1.0, 6), (backgrounds, 0.3, 10):
        gain = 10 ** (-draw_uniform(sound, lowest_ratio, 35) / 20)
        degraded += normalise_levels(sound) * gain * draw_mask(sound, probability * share)

    # Automatic gain control and overload both compress the peaks.
    limit = draw_uniform(degraded, 0.08, 0.3)
    compressed = limit * torch.tanh(degraded / limit)
    degraded = torch.where(draw_mask(degraded, probability / 6), compressed, degraded)
    degraded = torch.where(
        draw_mask(degraded, probability / 2), apply_telephone(degraded), degraded
    )
    return normalise_levels(degraded) * 10 ** (draw_uniform(degraded, -2, 2) / 20)


def _compute_spectrum(waveforms: Tensor) -> tuple[Tensor, Tensor]:
    """Return the spectrum, padded against circular convolution, and each bin's frequency."""
    size = 1 << (waveforms.shape[1] + _IMPULSE_RESPONSE_SAMPLES).bit_length()
    hertz = torch.fft.rfftfreq(size, 1 / SAMPLE_RATE, device=waveforms.device).clamp(min=1)
    return torch.fft.rfft(waveforms, size), hertz


def _draw_impulse_responses(rows: Tensor) -> Tensor:
    """Return a direct path and reflections that grow denser and duller as they decay."""
    seconds = torch.arange(_IMPULSE_RESPONSE_SAMPLES, device=rows.device) / SAMPLE_RATE
    noise = torch.randn(len(rows), len(seconds), device=rows.device)
    density = (0.01 + (seconds / draw_uniform(rows, 0.02, 0.08)) ** 2).clamp(max=1)
    noise = noise * (torch.rand_like(noise) < density) / density.sqrt() * (seconds > 0.002)
    low_band = (noise.roll(1, 1) + 2 * noise + noise.roll(-1, 1)) / 4
    decay = -6.9 * seconds / draw_uniform(rows, 0.15, 0.85)
    tail = low_band * decay.exp() + (noise - low_band) * (decay * draw_uniform(rows, 1, 2)).exp()
    reverberant_decibels = draw_uniform(rows, -12, 9)
    tail = tail / tail.norm(dim=1, keepdim=True) * 10 ** (reverberant_decibels / 20)
    tail[:, 0] = 1
    return tail
