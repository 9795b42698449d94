"""Downloading a public corpus from its publisher."""

import tempfile
import zipfile
from pathlib import Path

from crossemo.core import __version__
from crossemo.core.errors import CrossemoError
from crossemo.core.files import PathLike
from crossemo.core.parameters import format_argument
from crossemo.core.progress import logger
from crossemo.corpora.layouts import LAYOUTS

# Zenodo answers 403 to the default User-Agent of `requests`, which pooch sends for a plain URL.
_REQUEST_HEADERS = {"User-Agent": f"crossemo/{__version__} (speech corpus downloader)"}


def download_corpus(name: str, out: PathLike, *, url: str | None = None) -> Path:
    """Download a corpus, verify its checksum and unpack it.

    Args:
        name: 'emodb' or 'ravdess'.
        out: A new or empty directory. It appears only once it is complete.
        url: The URL of a mirror of the same archive.

    Returns:
        The absolute path of `out`.

    Raises:
        CrossemoError: If the corpus is not downloadable, `out` is not empty, or the download
            fails or has another checksum.
    """
    import pooch

    layout = LAYOUTS.get(name.lower())
    if layout is None or layout.download is None:
        valid_names = " and ".join(key for key, layout in LAYOUTS.items() if layout.download)
        raise CrossemoError(
            f"'{name}' cannot be downloaded: only {valid_names} can. CREMA-D comes from "
            "github.com/CheyneyComputerScience/CREMA-D with Git LFS, and most others need an "
            "agreement with their makers."
        )
    output_directory = Path(out).expanduser().absolute()
    if output_directory.exists() and (
        not output_directory.is_dir() or any(output_directory.iterdir())
    ):
        raise CrossemoError(
            f"{format_argument('out', str(out))} exists and is not empty. Choose another directory."
        )
    url = url or layout.download.url
    logger.warning("Terms of %s: %s", layout.name, layout.download.terms)
    logger.info("Downloading %s", url)
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel("WARNING")
    is_http = url.lower().startswith(("http:", "https:"))
    downloader = pooch.HTTPDownloader(headers=_REQUEST_HEADERS) if is_http else None
    with tempfile.TemporaryDirectory(
        dir=output_directory.parent, prefix=".download-"
    ) as temporary_directory:
        try:
            archive_path = pooch.retrieve(
                url,
                layout.download.checksum,
                "corpus.zip",
                temporary_directory,
                downloader=downloader,
            )
        except OSError as error:
            raise CrossemoError(f"Cannot download {url}: {error}") from error
        except ValueError as error:
            raise CrossemoError(f"Nothing was kept from {url}. {error}") from error
        unpacked_directory = Path(temporary_directory, "corpus")
        with zipfile.ZipFile(archive_path) as archive:
            archive.extractall(unpacked_directory)
        if output_directory.exists():
            output_directory.rmdir()
        unpacked_directory.rename(output_directory)
    return output_directory
