# The public API. `__init__.py` reads these lines to import each name on first use.

from .core import __version__ as __version__
from .core.errors import CrossemoError as CrossemoError
from .corpora.corpus import Corpus as Corpus
from .corpora.load import load_corpus as load_corpus
from .data.recording import Audio as Audio
from .formats.predictions import format_predictions as format_predictions
from .methods.base import Labelled as Labelled
from .methods.base import Target as Target
from .methods.estimator import Method as Method
from .methods.registry import make_method as make_method
from .model.model import Model as Model
from .model.serialisation import load_model as load_model
from .model.serialisation import save_model as save_model
from .papers.job import reproduce as reproduce
from .server import serve as serve
from .workflows.bench.job import bench as bench
from .workflows.catalogue import catalogue as catalogue
from .workflows.check import check_corpus as check_corpus
from .workflows.demo import demo as demo
from .workflows.download import download_corpus as download_corpus
from .workflows.features import extract_features as extract_features
from .workflows.predict import predict as predict
from .workflows.run.job import run as run
from .workflows.stream import stream as stream
from .workflows.study.job import study as study
from .workflows.suggest import suggest as suggest
