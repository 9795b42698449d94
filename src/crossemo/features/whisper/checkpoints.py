"""Which weights each Whisper feature set uses, and where they come from."""

import os
from dataclasses import dataclass
from pathlib import Path

from crossemo.core.errors import CrossemoError
from crossemo.core.files import compute_file_digest

_WEIGHTS_FILE_NAME = "model.safetensors"
#: Increment these when `graph.py` changes the CPU graph or the masked GPU graph. They are part of
#: the cache keys of converted encoders and of vectors.
GRAPH_VERSION, MASKED_GRAPH_VERSION = 1, 2


@dataclass(frozen=True)
class Checkpoint:
    """A published weights file. The field names are keys in model files.

    Attributes:
        repository: The model's name on Hugging Face.
        revision: The repository's commit.
        sha256: The digest of the weights file.
        bands: The number of mel bands in the input.
        layers: The first and the last pooled layer, counted from 1.
    """

    repository: str
    revision: str
    sha256: str
    bands: int
    layers: tuple[int, int]

    def fetch_weights(self) -> Path:
        """Return the weights file, from the directory in `CROSSEMO_WEIGHTS` or from Hugging Face.

        Raises:
            CrossemoError: If the file is unavailable or its digest is not `sha256`.
        """
        directory = os.environ.get("CROSSEMO_WEIGHTS")
        path = (
            self._find_in_directory(Path(directory).expanduser())
            if directory
            else self._download_weights()
        )
        if compute_file_digest(path) != self.sha256:
            raise CrossemoError(
                f"{path} is damaged or is not the file of {self.repository}. "
                f"Replace it with {self._format_url()}"
            )
        return path

    def _find_in_directory(self, directory: Path) -> Path:
        name = self.repository.partition("/")[2]
        for path in directory / name / _WEIGHTS_FILE_NAME, directory / _WEIGHTS_FILE_NAME:
            if path.is_file():
                return path
        raise CrossemoError(
            f"CROSSEMO_WEIGHTS names {directory}, which has neither {_WEIGHTS_FILE_NAME} nor "
            f"{name}/{_WEIGHTS_FILE_NAME}. Download {self._format_url()}"
        )

    def _download_weights(self) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            return Path(
                hf_hub_download(self.repository, _WEIGHTS_FILE_NAME, revision=self.revision)
            )
        except Exception as error:  # The hub client and its HTTP library share no base class.
            raise CrossemoError(
                f"Cannot download the weights of {self.repository} ({type(error).__name__}). "
                f"Connect to the internet once, or fetch {self._format_url()} on another machine "
                "and set CROSSEMO_WEIGHTS to the directory that holds it."
            ) from error

    def _format_url(self) -> str:
        return (
            f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{_WEIGHTS_FILE_NAME}"
        )


CHECKPOINTS = {
    "whisper-small": Checkpoint(
        "openai/whisper-small",
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b",
        bands=80,
        layers=(5, 8),
    ),
    "whisper-base": Checkpoint(
        "openai/whisper-base",
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
        bands=80,
        layers=(3, 4),
    ),
    "whisper-tiny": Checkpoint(
        "openai/whisper-tiny",
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
        bands=80,
        layers=(2, 2),
    ),
    "whisper-large": Checkpoint(
        "openai/whisper-large-v3-turbo",
        "41f01f3fe87f28c78e2fbf8b568835947dd65ed9",
        "542566a422ae4f3fd23f1ba11add198fca01bbf82e66e6a2857b3f608b1eb9d1",
        bands=128,
        layers=(19, 22),
    ),
}
