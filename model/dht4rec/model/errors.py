"""The errors that a user can cause and mend. Each message gives the cause, then the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FOLDER_REMEDY = "Copy the folder again, or promote another version."


class Dht4RecError(Exception):
    """The root of every error raised on purpose. The command line prints it and exits 2.

    >>> try:
    ...     Recommender.load("nowhere")
    ... except Dht4RecError as error:
    ...     print(type(error).__name__)
    ModelError
    """


class InputError(Dht4RecError, ValueError):
    """A log, an option or a value cannot be used as given.

    >>> try:
    ...     Recommender.load("models").recommend(["12"], k=0)
    ... except InputError as error:
    ...     print(error)
    k must be a whole number from 1 up, not 0.
    """

    row: int | None = None
    """Which row of a page caused it, from 0."""


class ModelError(Dht4RecError):
    """A model folder is missing, damaged or too new, or the model cannot run where it was asked to.

    >>> try:
    ...     recommender = Recommender.load("models/no-such-version")
    ... except ModelError:
    ...     recommender = Recommender.load("models")
    """


class MissingExtraError(Dht4RecError, ImportError):
    """An optional dependency is not installed.

    >>> try:
    ...     from dht4rec.data import read_events
    ... except MissingExtraError as error:
    ...     print(error)  # Names the extra to install.
    """


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into a message that names the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs the package {error.name!r}, which is not installed. "
            f'Install dht4rec with its [{extra}] extra: pip install ".[{extra}]" in a clone.'
        ) from error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read. Each library has its own kinds of error."""
    try:
        yield
    except FileNotFoundError as error:
        raise ModelError(f"{path} is missing. {FOLDER_REMEDY}") from error
    except OSError as error:
        raise ModelError(
            f"{path} cannot be read: {error.strerror or error}. Check its permissions and its disk."
        ) from error
    except (ModelError, ImportError, MemoryError):
        raise
    except Exception as error:
        cause = error if isinstance(error, Dht4RecError) else f"{type(error).__name__}: {error}"
        raise ModelError(f"{path} is damaged, or from a newer release ({cause}). {FOLDER_REMEDY}") from error
