"""Score an EvalAI challenge's submissions on the organiser's machine, since its own workers run too old a Python."""

import json
import logging
import os
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPException, IncompleteRead
from typing import Any, NoReturn
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin, urlsplit
from urllib.request import Request, urlopen

from detmap.base.errors import InputError, shown
from detmap.leaderboard.competition import Competition
from detmap.leaderboard.crashes import crashes_hidden
from detmap.leaderboard.evalai import leaderboard_row
from detmap.leaderboard.faults import OrganiserError, SubmissionError
from detmap.leaderboard.scoring import score, validate

_LOG = logging.getLogger(__name__)
_TIMEOUT = 120  # seconds of silence on a connection
_BLOCK = 1 << 20
_SETTLED = ("finished", "failed", "cancelled", "archived")


@dataclass(frozen=True)
class RemoteWorker:
    """Serves one challenge's queue.

    Attributes:
        phases: for each phase's codename, its dataset split codenames, each mapped to `public`, `private` or `all`.
        server: EvalAI's address, without a path.
        token: a challenge host's. It is sent to `server` alone.
    """

    competition: Competition
    phases: Mapping[str, Mapping[str, str]]
    server: str
    queue: str
    token: str = field(repr=False)

    def serve(self, pause: float = 10) -> NoReturn:
        """Check the competition, then poll for ever. EvalAI allows 60 requests a minute, and a submission takes 6."""
        _LOG.info(validate(self.competition))
        while True:
            try:
                self.take_one()
            except (OSError, HTTPException, json.JSONDecodeError) as error:
                _LOG.warning("A request failed, and its submission stays in the queue: %s", error)
            time.sleep(pause)

    def take_one(self) -> bool:
        """Settle the next submission, and say whether there was one. It leaves the queue once it is reported."""
        message = self._call("GET", f"jobs/challenge/queues/{self.queue}/")
        if not (job := message["body"]):
            return False
        challenge, phase, number = job["challenge_pk"], job["phase_pk"], job["submission_pk"]
        submission = self._call("GET", f"jobs/submission/{number}")
        if submission["status"] not in _SETTLED:  # one that is running was left by a worker that stopped
            codename = self._call("GET", f"challenges/challenge/{challenge}/challenge_phase/{phase}")["codename"]
            update = f"jobs/challenge/{challenge}/update_submission/"
            self._call("PATCH", update, submission=number, submission_status="running")
            report = self._report(urljoin(self.server, submission["input_file"]), codename)
            self._call("PUT", update, submission=number, challenge_phase=phase, **report)
            _LOG.info("Submission %s %s.", number, report["submission_status"])
        self._call("POST", f"jobs/queues/{self.queue}/", receipt_handle=message["receipt_handle"])
        return True

    def _call(self, method: str, path: str, **form: object) -> Any:
        request = Request(urljoin(self.server, f"/api/{path}"), urlencode(form).encode() or None, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        with urlopen(request, timeout=_TIMEOUT) as response:
            return json.load(response)

    def _report(self, url: str, phase: str) -> dict[str, str]:
        """The participant can read all of this but the rows that are not marked for them."""
        try:
            if (splits := self.phases.get(phase)) is None:
                raise OrganiserError(f"No submission is at fault: the worker has no splits for phase {shown(phase)}.")
            with tempfile.TemporaryDirectory() as folder:
                self._download(url, path := os.path.join(folder, "submission"))
                with crashes_hidden():
                    scores = score(self.competition, path, splits=list(dict.fromkeys(splits.values())))
        except InputError as error:
            if isinstance(error, OrganiserError):
                _LOG.error(error.for_terminal())
            return {"submission_status": "failed", "stderr": error.for_terminal()}
        rows = [
            {"split": codename, "show_to_participant": split != "private", "accuracies": leaderboard_row(scores, split)}
            for codename, split in splits.items()
        ]
        return {"submission_status": "finished", "result": json.dumps(rows), "metadata": json.dumps(scores.provenance)}

    def _download(self, url: str, path: str) -> None:
        """Stops just past the competition's limit, which scoring then refuses."""
        if urlsplit(url).scheme not in ("http", "https"):
            raise SubmissionError("The submission has no web address. Upload the file again.")
        try:
            with urlopen(url, timeout=_TIMEOUT) as response, open(path, "wb") as file:
                while block := response.read(_BLOCK):
                    file.write(block)
                    if file.tell() > self.competition.limits.bytes:
                        return
                if response.length:
                    raise IncompleteRead(b"", response.length)
        except HTTPError as error:
            if error.code in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):  # storage says either of a missing file
                raise SubmissionError("The submission's file cannot be downloaded. Upload it again.") from None
            raise
