"""The base class of every method."""

from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from crossemo.methods.base import Predictor, Target
from crossemo.methods.state import check_keys


class Method(Predictor, ClassifierMixin, BaseEstimator):
    """A classifier that may adapt to a target corpus.

    Constructors only store their parameters, which are JSON values. `Predictor` specifies the
    fitted state.
    """

    #: Whether `fit` reads the target's rows, which makes scores on them transductive.
    uses_target: ClassVar[bool] = True
    #: Whether the target's speaker ids change the result.
    uses_speakers: ClassVar[bool] = False
    #: Whether `fit` and `adapt` take `labelled=Labelled(...)`.
    takes_labelled: ClassVar[bool] = False
    #: Whether `set_state` accepts the state of `none` in place of `fit`. If so, and if
    #: `uses_target`, then `adapt` completes the fit without the source's rows.
    is_resumable: ClassVar[bool] = False
    #: Settings that older model files lack, and that then keep their defaults.
    optional_settings: ClassVar[tuple[str, ...]] = ()

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        speakers: ArrayLike | None = None,
        corpora: ArrayLike | None = None,
        target: Target | None = None,
    ) -> Self:
        """Fit to the source, and adapt to `target` if it is given.

        Args:
            X: Source rows, shape (rows, features).
            y: Class labels, shape (rows,).
            speakers: Speaker ids, shape (rows,), with the empty string where unknown.
            corpora: Corpus ids, shape (rows,).
            target: The unlabelled rows to adapt to.

        Returns:
            This method.

        Raises:
            CrossemoError: If a setting is invalid, an array is not finite or has the wrong shape,
                or `y` has fewer than 2 classes.
        """
        raise NotImplementedError

    def estimate_memory(self, source_rows: int, target_rows: int, width: int) -> int:
        """Estimate the peak memory of `fit`, excluding its inputs.

        Args:
            source_rows: The number of source rows.
            target_rows: The number of target rows.
            width: The number of features.

        Returns:
            An approximate size in bytes.
        """
        return width * (20 * source_rows + 8 * target_rows + 32 * min(width, 1024))

    def get_settings(self) -> dict[str, Any]:
        """Return the parameters that a user may set and that a model file stores, by name."""
        parameters: dict[str, Any] = self.get_params()
        return parameters

    def set_settings(self, settings: dict[str, Any]) -> Self:
        """Change some settings in place.

        Args:
            settings: New values for some keys of `get_settings`.

        Returns:
            This method.

        Raises:
            ValueError: If a key is unknown.
        """
        self.set_params(**settings)
        return self

    def restore_settings(self, settings: dict[str, Any]) -> Self:
        """Replace all settings in place with stored ones.

        A built-in method's setting names are public, so they are also its stored keys.

        Args:
            settings: The result of `get_settings`.

        Returns:
            This method.

        Raises:
            StoredKeyError: If the method is built in, and a key is unknown or missing.
        """
        if self.is_builtin:
            required = [name for name in self.get_settings() if name not in self.optional_settings]
            location = f"The settings mapping of {type(self).__name__}"
            check_keys(location, settings, required, self.optional_settings)
        return self.set_settings(settings)
