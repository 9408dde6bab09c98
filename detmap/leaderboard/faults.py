"""Whose mistake it is. Platforms show messages to participants, so neither kind says anything of the labels."""

import contextlib
import json
from collections.abc import Iterator

from detmap.base.errors import InputError
from detmap.base.messages import Remedy, spelled

HIDDEN = (
    "Its ground truth or splits cannot be used. The cause is left out, since it could reveal labels: "
    "the organiser sees it with `detmap validate competition.toml`."
)


class SubmissionError(InputError):
    """The participant's mistake."""


class OrganiserError(InputError):
    """The organiser's mistake."""

    exit_status = 3


def _as_setting(remedy: Remedy) -> str:
    return f"the setting {remedy.option.removeprefix('truth_')}" + (
        "" if remedy.value is None else f" = {json.dumps(remedy.value)}"
    )


@contextlib.contextmanager
def participants_fault() -> Iterator[None]:
    try:
        yield
    except OrganiserError:
        raise
    except InputError as error:
        raise SubmissionError([message.without_remedies() for message in error.messages]) from None


@contextlib.contextmanager
def organisers_fault(*, secret: bool = False) -> Iterator[None]:
    """`secret` is for work on the labels."""
    try:
        yield
    except InputError as error:
        with spelled(_as_setting):
            cause = HIDDEN if secret else str(error)
        raise OrganiserError(f"The competition is set up wrongly; no submission is at fault. {cause}") from None
