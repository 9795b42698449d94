"""The formats, rates and levels in which people save speech."""

import numpy as np
from factories import SAMPLE_RATE, write_audio


def pad_with_room_tone(waveform):
    padded = np.pad(waveform, 3 * SAMPLE_RATE)
    noise = np.random.default_rng(0).normal(0, waveform.std() / 1000, len(padded))
    return padded + (padded == 0) * noise


#: Each variant's suffix, sample rate, codec and transform of the samples.
AUDIO_VARIANTS = {
    "22 kHz": ("wav", 22050, "pcm_s16le", None),
    "96 kHz, 24 bits": ("WAV", 96000, "pcm_s24le", None),
    "32 bits": ("wav", 44100, "pcm_s32le", None),
    "float": ("wav", 48000, "pcm_f32le", None),
    "one silent channel": ("wav", SAMPLE_RATE, "pcm_s16le", lambda x: np.stack([0 * x, x])),
    "opposite phase": ("wav", SAMPLE_RATE, "pcm_s16le", lambda x: np.stack([x, -x])),
    "30 dB quieter": ("wav", SAMPLE_RATE, "pcm_s16le", lambda x: x / 31.6),
    "offset": ("wav", SAMPLE_RATE, "pcm_s16le", lambda x: x + 0.2),
    "silence around": ("wav", SAMPLE_RATE, "pcm_s16le", lambda x: np.pad(x, 3 * SAMPLE_RATE)),
    "room tone around": ("wav", SAMPLE_RATE, "pcm_s16le", pad_with_room_tone),
    "mp3": ("mp3", 44100, "mp3", None),
    "m4a": ("m4a", 44100, "aac", None),
    "opus": ("opus", 48000, "libopus", None),
    "browser webm": ("webm", 48000, "libopus", None),
    "mp4 video": ("mp4", 44100, "aac", None),
    "avi video": ("avi", 48000, "pcm_s16le", None),
}


def write_audio_variant(waveforms, directory, variant):
    """Write each waveform as the named item of `AUDIO_VARIANTS`, and return the paths."""
    suffix, rate, codec, transform = AUDIO_VARIANTS[variant]
    options = {"options": {"live": "1"} if suffix == "webm" else None, "video": "video" in variant}
    return [
        write_audio(
            directory / f"{n}.{suffix}", transform(x) if transform else x, rate, codec, **options
        )
        for n, x in enumerate(waveforms)
    ]
