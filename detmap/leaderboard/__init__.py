"""Score submissions to a competition."""

from detmap.leaderboard.competition import Competition, load_competition
from detmap.leaderboard.faults import OrganiserError, SubmissionError
from detmap.leaderboard.scoring import Scores, score, validate
from detmap.leaderboard.starting import init_competition

__all__ = [
    "Competition",
    "OrganiserError",
    "Scores",
    "SubmissionError",
    "init_competition",
    "load_competition",
    "score",
    "validate",
]
