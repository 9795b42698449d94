"""A check that a fit has enough memory, before it starts."""

from crossemo.core import limits
from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_argument
from crossemo.methods.estimator import Method
from crossemo.methods.registry import DEFAULT_METHOD, get_method_name, make_method


def check_memory(method: Method, source_rows: int, target_rows: int, feature_count: int) -> None:
    """Compare a method's memory estimate with the available memory.

    Args:
        method: The unfitted method.
        source_rows: The number of source rows.
        target_rows: The number of target rows.
        feature_count: The number of features.

    Raises:
        CrossemoError: If the estimate is larger. The message says whether the default would fit.
    """
    sizes = source_rows, target_rows, feature_count
    required_bytes, available_bytes = method.estimate_memory(*sizes), limits.get_available_memory()
    if required_bytes > available_bytes:
        default_fits = make_method(DEFAULT_METHOD).estimate_memory(*sizes) <= available_bytes
        remedy = (
            f"{format_argument('method', DEFAULT_METHOD)} would fit"
            if default_fits
            else "Use fewer segments or shorter vectors"
        )
        raise CrossemoError(
            f"The method {get_method_name(method)} needs about {required_bytes / 1e9:.1f} GB for "
            f"{source_rows + target_rows:,} vectors of {feature_count:,} values, and "
            f"{available_bytes / 1e9:.1f} GB is free. {remedy}."
        )
