"""What the peers do, as their own documentation shows it. Runs in the peers' environment.

    python peers.py {transformers,opensmile,window} CORES FILE...

Prints the seconds taken after the imports and the loading of the model; for `window`, those of the
median window. Files must be at 16 kHz.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache


def measure_transformers(core_count: int, files: list[str]) -> float:
    import soundfile
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    torch.set_num_threads(core_count)
    extractor = WhisperFeatureExtractor()
    encoder = WhisperModel.from_pretrained("openai/whisper-small").encoder.eval()

    def encode_file(file: str) -> torch.Tensor:
        samples, rate = soundfile.read(file)
        mel = extractor(samples, sampling_rate=rate, return_tensors="pt").input_features
        with torch.inference_mode():
            return encoder(mel).last_hidden_state.mean(dim=1)

    encode_file(files[0])
    start_time = time.perf_counter()
    for file in files:
        encode_file(file)
    return time.perf_counter() - start_time


@cache
def get_opensmile():
    import opensmile

    return opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)


def extract_egemaps(file: str):
    return get_opensmile().process_file(file).to_numpy()


def measure_opensmile(core_count: int, files: list[str]) -> float:
    get_opensmile()
    start_time = time.perf_counter()
    with ProcessPoolExecutor(core_count) as pool:
        list(pool.map(extract_egemaps, files, chunksize=1 + len(files) // 64 // core_count))
    return time.perf_counter() - start_time


def measure_window(core_count: int, files: list[str]) -> float:
    """Classify each file's first two seconds by eGeMAPS and XGBoost."""
    import numpy as np
    import soundfile
    from xgboost import XGBClassifier

    windows = [soundfile.read(file, 32_000, dtype="float32")[0][None] for file in files]
    X = [get_opensmile()(samples, 16_000).ravel() for samples in windows]
    trees, times = XGBClassifier(n_jobs=1).fit(X, np.arange(len(X)) % 6), []
    for samples in windows:
        times.append(time.perf_counter())
        trees.predict_proba(get_opensmile()(samples, 16_000).reshape(1, -1))
    return float(np.median(np.diff(times)))


if __name__ == "__main__":
    peer = {
        "transformers": measure_transformers,
        "opensmile": measure_opensmile,
        "window": measure_window,
    }
    print(peer[sys.argv[1]](int(sys.argv[2]), sys.argv[3:]))
