"""The web page and the HTTP API. Everything but `serve` needs the `serve` extra."""

import socket
from collections.abc import Sequence
from contextlib import nullcontext

from threadpoolctl import threadpool_limits

from crossemo.core.errors import CrossemoError, require_extra
from crossemo.core.files import PathLike
from crossemo.core.parameters import format_parameter
from crossemo.core.progress import logger
from crossemo.corpora.load import CorpusLike
from crossemo.corpora.speaker_split import SpeakerSplitOptions, split_by_speaker
from crossemo.model.model import Model
from crossemo.workflows.inputs import ensure_list, load_corpora, resolve_model
from crossemo.workflows.labelling import LabellingController
from crossemo.workflows.labels_file import lock_labels_file


def serve(
    *,
    model: Model | PathLike | None = None,
    labels: str | Sequence[str] | None = None,
    target: CorpusLike | None = None,
    out: PathLike = "labels.csv",
    channels: bool = False,
    turns: PathLike | None = None,
    without: str | Sequence[str] = (),
    port: int = 8000,
    host: str = "127.0.0.1",
    token: str | None = None,
    allow_hosts: Sequence[str] = (),
    device: str | None = None,
) -> None:
    """Serve the page and the API until interrupted.

    Args:
        model: A model or its file. The default is the bundled model.
        labels: Some of the model's labels, or 'sentiment'.
        target: Recordings to label in the page. `channels`, `turns` and `without` are as in `run`.
        out: The table that the page's labels are added to.
        port: 0 takes any free port.
        host: The address to listen on. Any but loopback needs a `token`.
        token: A secret that every request must carry.
        allow_hosts: Further names that clients may call the server by.
        device: 'cpu', 'cuda' or 'cuda:N', for the encoder and for a neural method.

    Raises:
        CrossemoError: If the `serve` extra is missing, an argument is invalid, the address
            cannot be bound, or another server uses `out`.
    """
    require_extra("fastapi", "serve", "The server")
    import uvicorn

    from crossemo.server.access import AccessPolicy
    from crossemo.server.app import create_app
    from crossemo.server.limits import Limits

    access, limits = AccessPolicy.for_host(host, token, ensure_list(allow_hosts)), Limits()
    resolved_model, labelling = (
        resolve_model(model, labels, fitting=target is not None).to_device(device),
        None,
    )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise CrossemoError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            f"Choose another {format_parameter('port')}."
        ) from error
    with listener, nullcontext() if target is None else lock_labels_file(out):
        if target is not None:
            (corpus,) = load_corpora([target], classes=resolved_model.labels)
            corpus = split_by_speaker(
                corpus, SpeakerSplitOptions(channels, turns, ensure_list(without))
            )
            labelling = LabellingController(corpus, resolved_model, out)
        config = uvicorn.Config(
            create_app(resolved_model, labelling, access, limits),
            # The access log would record a token that is sent in an address.
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            ws_max_size=limits.max_message_bytes,
            timeout_graceful_shutdown=3,
        )
        name = f"[{host}]" if ":" in host else host
        logger.info("Listening on http://%s:%d/", name, listener.getsockname()[1])
        if token:
            logger.info("Add ?token= and your token to that address.")
        # Each request has a core. BLAS's idle threads would spin on the others.
        with threadpool_limits(1):
            uvicorn.Server(config).run([listener])
