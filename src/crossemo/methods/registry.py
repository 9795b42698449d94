"""The built-in methods, and the construction of a method from a name and settings."""

import importlib
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from crossemo.core.errors import CrossemoError, make_choice_error, require_extra

if TYPE_CHECKING:
    from crossemo.methods.estimator import Method

DEFAULT_METHOD = "mixture"
#: Each method's class within this package, and its one-line description.
METHODS = {
    "mixture": ("mixture:Mixture", "estimates the target's offsets and class mix (default)"),
    "none": ("gaussian:Unadapted", "the same linear classifier, not adapted"),
    "standardise": ("moments:Standardise", "matches each feature's mean and deviation"),
    "coral": ("moments:Coral", "also matches the correlations (Sun, Feng & Saenko 2016)"),
    "pca": ("subspace.plain:Pca", "principal components, then a linear SVM"),
    "lda": ("subspace.plain:Lda", "the discriminant directions of the source"),
    "ksr": ("subspace.plain:Ksr", "kernel spectral regression (Cai, He & Han 2011)"),
    "gfk": ("subspace.geometry:GeodesicFlow", "geodesic flow kernel (Gong et al. 2012)"),
    "sa": ("subspace.geometry:SubspaceAlignment", "subspace alignment (Fernando et al. 2013)"),
    "tca": ("subspace.transfer:Tca", "transfer component analysis (Pan et al. 2011)"),
    "jda": ("subspace.transfer:Jda", "joint distribution adaptation (Long et al. 2013)"),
    "bda": ("subspace.transfer:Bda", "balanced distribution adaptation (Wang et al. 2017)"),
    "tjm": ("subspace.transfer:Tjm", "transfer joint matching (Long et al. 2014)"),
    "meda": ("subspace.meda:Meda", "manifold embedded distribution alignment (Wang et al. 2018)"),
    "tsdsl": ("subspace.selective:Tsdsl", "a reconstruction of TSDSL (Zhang & Song 2020)"),
    "jdar": (
        "subspace.selective:Jdar",
        "joint distribution adaptive regression (Zhang et al. 2021)",
    ),
    "hessian": ("cao2022.estimators:Hessian", "Hessian subspace learning (Cao et al. 2022)"),
    "entropy": ("cao2022.estimators:Entropy", "adaptation by mutual information (Cao et al. 2022)"),
    "hessian-entropy": ("cao2022.estimators:HessianEntropy", "both in turn (Cao et al. 2022)"),
    "afsr": ("neural.afsr:Afsr", "an autoencoder with attention and a gate (deep extra)"),
    "dann": ("neural.dann:Dann", "domain-adversarial network (Ganin et al. 2016; deep extra)"),
    "dasa": ("neural.dasa:Dasa", "a reconstruction of DASA (Zhuang et al. 2021; deep extra)"),
    "cnn": ("neural.addog:Cnn", "a network on logmel frames (Gideon et al. 2021; deep extra)"),
    "addog": ("neural.addog:Addog", "that network with a critic of domains (deep extra)"),
    "kliep": (
        "weighting.kliep:Kliep",
        "weights the source by density ratio (Sugiyama et al. 2007)",
    ),
    "tradaboost": ("weighting.tradaboost:TrAdaBoost", "boosts on labelled clips (Dai et al. 2007)"),
    "source-only": (
        "weighting.base:SourceOnly",
        "the classifier of those two, on the source alone",
    ),
    "target-only": ("weighting.base:TargetOnly", "that classifier on the labelled clips alone"),
    "pooled": ("weighting.base:Pooled", "that classifier on the source and the labelled clips"),
}


def get_method_class(name: str) -> type[Method]:
    """Import a built-in method's class.

    Args:
        name: A key of `METHODS`.

    Returns:
        The class.

    Raises:
        CrossemoError: If `name` is unknown, or the method's extra is not installed.
    """
    if name not in METHODS:
        raise make_choice_error("method", name, METHODS)
    module, attribute = METHODS[name][0].split(":")
    if module.startswith("neural."):
        require_extra("torch", "deep", f"The method {name}")
    method_class: type[Method] = getattr(
        importlib.import_module(f"crossemo.methods.{module}"), attribute
    )
    return method_class


def make_method(method: Any) -> Method:
    """Create an unfitted method.

    Args:
        method: A built-in method's name, `module:Class`, or a scikit-learn style estimator or its
            class. An estimator is cloned.

    Returns:
        The method. An estimator that is not a `Method` is wrapped in an `EstimatorAdapter`.

    Raises:
        CrossemoError: If `method` is unknown, cannot be imported or instantiated, or contains a
            nested estimator that would not receive `target`.

    >>> make_method("coral").set_settings({"ridge": 0.1})
    Coral(ridge=0.1)
    """
    from sklearn.base import clone

    from crossemo.methods.estimator import Method
    from crossemo.methods.estimator_adapter import EstimatorAdapter, check_nested_estimators

    if isinstance(method, str):
        method = _import_class(method) if ":" in method else get_method_class(method.lower())
    if not (hasattr(method, "fit") and hasattr(method, "predict")):
        raise CrossemoError(f"{method!r} is not a method: it needs `fit` and `predict`.")
    try:
        estimator = method() if isinstance(method, type) else clone(method, safe=False)
    except TypeError as error:
        raise CrossemoError(f"Cannot make {method!r} with default settings: {error}") from error
    if isinstance(estimator, Method):
        return estimator
    check_nested_estimators(estimator)
    return EstimatorAdapter(estimator)


def get_method_name(method: Method) -> str:
    """Return the key of `method` in `METHODS`, or `module:Class` if it is not built in."""
    method_class = type(getattr(method, "estimator", method))
    for name, (class_path, _) in METHODS.items():
        module, attribute = class_path.split(":")
        if method_class.__name__ == attribute and method_class.__module__.startswith(
            f"crossemo.methods.{module}"
        ):
            return name
    return f"{method_class.__module__}:{method_class.__qualname__}"


def configure_method(method: Method, settings: Mapping[str, Any], seed: int) -> Method:
    """Apply settings and a seed to a copy of a method.

    Args:
        method: The method, which is not changed.
        settings: New values for some keys of `method.get_settings()`.
        seed: The value for each `random_state` setting that is None.

    Returns:
        An unfitted copy.

    Raises:
        CrossemoError: If a key of `settings` is unknown.
    """
    from sklearn.base import clone

    current_settings = method.get_settings()
    for key in settings:
        if not current_settings:
            raise CrossemoError(
                f"The method {get_method_name(method)} has no settings, so no '{key}'."
            )
        if key not in current_settings:
            raise make_choice_error(f"setting of {get_method_name(method)}", key, current_settings)
    seeds = {
        k: seed
        for k, value in current_settings.items()
        if k.endswith("random_state") and value is None
    }
    copy: Method = clone(method)
    return copy.set_settings({**seeds, **settings})


def _import_class(name: str) -> Any:
    module, _, attribute = name.partition(":")
    # As `python -m` does, so that a file in the working directory is found.
    if (working_directory := os.getcwd()) not in sys.path:  # noqa: PTH109
        sys.path.append(working_directory)
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:  # Importing runs the user's code.
        raise CrossemoError(
            f"Cannot load the method '{name}' ({type(error).__name__}: {error}). The module must "
            "be in the working directory or on PYTHONPATH."
        ) from error
