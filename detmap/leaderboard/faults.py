"""Whose mistake it is. Platforms show messages to participants, so neither kind says anything of the labels."""

import contextlib
from collections.abc import Iterator

from detmap.base.errors import InputError

HIDDEN = (
    "Its ground truth or splits cannot be used. The cause is left out, since it could reveal labels: "
    "the organiser sees it with `detmap validate competition.toml`."
)


class SubmissionError(InputError):
    """The participant's mistake."""


class OrganiserError(InputError):
    """The organiser's mistake."""

    exit_status = 3


@contextlib.contextmanager
def participants_fault() -> Iterator[None]:
    try:
        yield
    except OrganiserError:
        raise
    except InputError as error:
        raise SubmissionError(str(error)) from None


@contextlib.contextmanager
def organisers_fault(*, secret: bool = False) -> Iterator[None]:
    """`secret` is for work on the labels."""
    try:
        yield
    except InputError as error:
        raise OrganiserError(
            f"The competition is set up wrongly; no submission is at fault. {HIDDEN if secret else error}"
        ) from None
