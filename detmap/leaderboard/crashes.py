"""Platforms show a traceback to the participant, and an unforeseen error may quote the labels."""

import contextlib
from collections.abc import Iterator

from detmap.leaderboard.faults import OrganiserError, SubmissionError


@contextlib.contextmanager
def crashes_hidden() -> Iterator[None]:
    try:
        yield
    except (OrganiserError, SubmissionError):
        raise
    except Exception as error:
        raise OrganiserError(
            f"Scoring stopped with {type(error).__name__}. The details are left out, since they could reveal labels: "
            "the organiser sees them by running `detmap score` on this submission."
        ) from None
