"""A stand-in on 127.0.0.1 for the part of EvalAI's API that a remote worker uses."""

import contextlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock
from urllib.parse import parse_qsl

QUEUE, TOKEN = "shapes-7", "host-token"


class Site(HTTPServer):
    def __init__(self, config):
        super().__init__(("127.0.0.1", 0), Handler)
        self.config, self.url = config, f"http://127.0.0.1:{self.server_port}"
        self.jobs, self.waiting, self.drained = [], [], threading.Event()
        self.outages = self.missing_bytes = 0

    def submit(self, codename, content, **details):
        number = len(self.jobs)
        (phase,) = (phase["id"] for phase in self.config["challenge_phases"] if phase["codename"] == codename)
        job = {"status": "submitted", "input_file": f"{self.url}/media/{number}", "phase": phase, "content": content}
        self.jobs.append(job | details)
        self.waiting.append(number)
        return self.jobs[-1]

    def answer(self, method, path, form):
        match method, *path.split("/")[2:]:
            case "GET", "jobs", "challenge", "queues", queue, "" if queue == QUEUE:
                if not self.waiting:
                    return {"body": None, "receipt_handle": None}
                number = self.waiting[0]
                body = {"challenge_pk": 7, "phase_pk": self.jobs[number]["phase"], "submission_pk": number}
                return {"body": body, "receipt_handle": f"a+b/{number}"}
            case "GET", "jobs", "submission", number:
                return {key: self.jobs[int(number)][key] for key in ("status", "input_file")}
            case "GET", "challenges", "challenge", "7", "challenge_phase", phase:
                return self.config["challenge_phases"][int(phase) - 1]
            case "PATCH", "jobs", "challenge", "7", "update_submission", "":
                self.jobs[int(form["submission"])]["status"] = form["submission_status"]
            case "PUT", "jobs", "challenge", "7", "update_submission", "":
                self.settle(self.jobs[int(form["submission"])], form)
            case "POST", "jobs", "queues", queue, "" if queue == QUEUE:
                self.waiting.remove(int(form["receipt_handle"].removeprefix("a+b/")))
                if not self.waiting:
                    self.drained.set()
            case _:
                raise LookupError(path)
        return {}

    def settle(self, job, form):
        """EvalAI refuses a split that the phase lacks, and a figure that is no column."""
        rows = json.loads(form["result"]) if form["submission_status"] == "finished" else []
        splits = {split["codename"]: split["id"] for split in self.config["dataset_splits"]}
        pairs = {
            (pair["challenge_phase_id"], pair["dataset_split_id"]) for pair in self.config["challenge_phase_splits"]
        }
        for row in rows:
            assert (int(form["challenge_phase"]), splits[row["split"]]) in pairs
            assert row["accuracies"].keys() <= set(self.config["leaderboard"][0]["schema"]["labels"])
        shown = [row["accuracies"] for row in rows if row["show_to_participant"]]
        job["shown"] = str([shown, *(form.get(key) for key in ("stdout", "stderr", "metadata"))])
        job |= {"status": form["submission_status"], "rows": {row["split"]: row["accuracies"] for row in rows}}


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, body=b"", missing_bytes=0):
        self.send_response(status)
        self.send_header("Content-Length", len(body) + missing_bytes)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        site, token = self.server, self.headers["Authorization"]
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        if self.path.startswith("/media/"):
            assert token is None  # storage is another party
            content = site.jobs[int(self.path.removeprefix("/media/"))]["content"]
            self.reply(404 if content is None else 200, content or b"", site.missing_bytes)
        elif token != f"Bearer {TOKEN}":
            self.reply(401)
        elif self.command == "PUT" and site.outages:
            site.outages -= 1
            self.reply(503)
        else:
            self.reply(200, json.dumps(site.answer(self.command, self.path, form)).encode())

    do_PUT = do_PATCH = do_POST = do_GET


@contextlib.contextmanager
def serving(config):
    with Site(config) as site, mock.patch.dict(os.environ, no_proxy="127.0.0.1"):
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
