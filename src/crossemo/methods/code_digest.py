"""A digest that changes whenever a method's settings or code do."""

import inspect
import re
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from joblib import hash as hash_object

from crossemo.core.files import compute_digest, compute_file_digest
from crossemo.methods.estimator import Method

_LIBRARY_DIRECTORIES = tuple(
    sysconfig.get_paths()[name] for name in ("stdlib", "purelib", "platlib")
)


def compute_method_digest(method: Method) -> str:
    """Compute a cache key for a method's results.

    It covers the settings, each estimator's package, and the user's modules that those import.

    Args:
        method: The configured method.

    Returns:
        A digest, or a random string if the code has no file or a setting cannot be hashed.
    """
    estimator = getattr(method, "estimator", method)
    settings = method.get_settings()
    callables = [estimator, *(v for v in settings.values() if hasattr(v, "fit") or callable(v))]
    try:
        files = {
            file
            for part in callables
            for file in _iter_source_files(inspect.getmodule(part), set())
        }
        files.update(Path(__file__).parent.rglob("*.py"))
        return compute_digest(
            type(estimator).__qualname__,
            hash_object(settings),
            sorted(map(compute_file_digest, files)),
            # A file may have been edited since it was imported, so the loaded code counts too.
            [
                _describe_bytecode(function.__code__)
                for function in vars(type(estimator)).values()
                if inspect.isfunction(function)
            ],
        )
    except Exception:  # Code with no file, as in a notebook, or settings that cannot be hashed.
        return uuid.uuid4().hex


def _iter_source_files(module: ModuleType | None, visited_modules: set[str]) -> Iterator[Path]:
    if module is None:
        raise LookupError("no module")
    visited_modules.add(module.__name__)
    file = Path(inspect.getfile(module))
    if module.__name__.startswith("crossemo."):
        return
    if str(file).startswith(_LIBRARY_DIRECTORIES):
        package = sys.modules[module.__name__.partition(".")[0]]
        if package.__name__ != "sklearn" and hasattr(package, "__path__"):
            yield from Path(inspect.getfile(package)).parent.rglob("*.py")
        yield from (file, Path(inspect.getfile(package)))
        return
    yield file
    # By name as well, which finds `from helpers import CONSTANT` and imports inside functions.
    for module_name in set(
        re.findall(r"(?:from|import)\s+\.*(\w+)", file.read_text("utf-8", "replace"))
    ):
        yield from file.parent.glob(f"{module_name}.py")
        yield from file.parent.glob(f"{module_name}/**/*.py")
    for value in list(vars(module).values()):
        imported_module = inspect.getmodule(value)
        path = getattr(imported_module, "__file__", None)
        if (
            imported_module
            and path
            and imported_module.__name__ not in visited_modules
            and not path.startswith(_LIBRARY_DIRECTORIES)
        ):
            yield from _iter_source_files(imported_module, visited_modules)


def _describe_bytecode(code: CodeType) -> list[Any]:
    constants = [
        _describe_bytecode(c) if isinstance(c, CodeType) else repr(c)
        for c in code.co_consts
        if not isinstance(c, frozenset)  # Its order differs from one process to the next.
    ]
    return [code.co_code.hex(), code.co_names, constants]
