"""The public names of `crossemo`, as `help`, `import *` and type checkers see them."""

import inspect
import pydoc
import subprocess
import sys
from pathlib import Path

import pytest

import crossemo

RELEASED_NAMES = {
    "Audio", "Corpus", "CrossemoError", "Labelled", "Method", "Model", "Target", "bench",
    "catalogue", "check_corpus", "demo", "download_corpus", "extract_features",
    "format_predictions", "load_corpus", "load_model", "make_method", "predict", "reproduce", "run",
    "save_model", "serve", "stream", "suggest",
}  # fmt: skip


def run_python(*arguments, directory=None):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True).stdout


def test_star_import_provides_released_names():
    namespace = {}
    exec("from crossemo import *", namespace)
    assert namespace.keys() >= RELEASED_NAMES
    assert set(dir(crossemo)) >= RELEASED_NAMES


def test_no_subpackage_shadows_a_public_name():
    module_names = {path.stem for path in Path(crossemo.__file__).parent.iterdir()}
    assert not module_names & set(crossemo.__all__)


def test_help_lists_every_public_function_and_class():
    help_text = pydoc.plain(pydoc.render_doc(crossemo))
    for name in set(crossemo.__all__) - {"__version__"}:
        prefix = "class " if inspect.isclass(getattr(crossemo, name)) else ""
        assert f"\n    {prefix}{name}(" in help_text


def test_unknown_name_raises_attribute_error():
    with pytest.raises(AttributeError, match="runn"):
        _ = crossemo.runn


def test_import_loads_no_numerical_library():
    code = "import sys, crossemo; print(crossemo.__version__, 'numpy' in sys.modules)"
    assert run_python("-c", code).split() == [crossemo.__version__, "False"]


def test_mypy_accepts_public_names_and_rejects_unknown_name(tmp_path):
    pytest.importorskip("mypy", reason="needs the 'lint' extra")
    # Only the stub is copied: following its imports into every dependency takes a minute.
    (tmp_path / "crossemo").mkdir()
    Path(crossemo.__file__).with_suffix(".pyi").copy_into(tmp_path / "crossemo")
    (tmp_path / "usage.py").write_text("import crossemo\ncrossemo.run\ncrossemo.runn\n")
    output = run_python("-m", "mypy", "--no-site-packages", "usage.py", directory=tmp_path)
    (error_line,) = [line for line in output.splitlines() if line.startswith("usage.py")]
    assert 'Module has no attribute "runn"' in error_line
