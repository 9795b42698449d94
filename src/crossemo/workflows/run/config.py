"""The validated arguments of `run`."""

from dataclasses import dataclass

from crossemo.core.errors import CrossemoError
from crossemo.core.files import PathLike
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.corpora.load import CorpusLike
from crossemo.corpora.speaker_split import SpeakerSplitOptions
from crossemo.data.labels import LabelMapping
from crossemo.data.predictions import check_min_confidence
from crossemo.formats.predictions import Format
from crossemo.methods.estimator import Method
from crossemo.methods.registry import get_method_name
from crossemo.model.adaptation import check_resumable
from crossemo.model.model import Model
from crossemo.workflows.inputs import Corpora, ensure_list


@dataclass(frozen=True, eq=False, kw_only=True)
class RunConfig:
    """The arguments that `run` documents, parsed and checked against each other.

    Raises:
        CrossemoError: If an argument is out of range, or two contradict each other.
    """

    target: CorpusLike
    source: Corpora | None
    model: Model | PathLike | None
    labelled: CorpusLike | None
    truth: CorpusLike | None
    features: PathLike | None
    method: Method
    label_mapping: LabelMapping
    speaker_options: SpeakerSplitOptions
    speaker_ids: bool
    min_confidence: float | None
    seed: int
    formats: list[Format]
    device: str | None
    scheduler: str | None

    def __post_init__(self) -> None:
        check_min_confidence(self.min_confidence)
        if self.labelled is not None and not self.method.takes_labelled:
            raise CrossemoError(
                f"The method {get_method_name(self.method)} cannot use "
                f"{format_parameter('labelled')}. mixture can, as can kliep and tradaboost."
            )
        if not ensure_list(self.source):
            check_resumable(self.method)
        elif self.model is not None:
            source, model = format_parameter("source"), format_parameter("model")
            raise CrossemoError(
                f"Give {source} to fit a new model or {model} to adapt one, not both. Got {source} "
                f"and {format_argument('model', self.model_name)}."
            )

    @property
    def model_name(self) -> str:
        """The `model` argument as text: its path, 'bundled' or 'in memory'."""
        if isinstance(self.model, Model):
            return "in memory"
        return "bundled" if self.model is None else str(self.model)
