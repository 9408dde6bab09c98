"""Score submissions to a competition."""

from detmap.leaderboard.competition import Competition, load_competition
from detmap.leaderboard.faults import OrganiserError, SubmissionError
from detmap.leaderboard.scoring import Scores, score, validate

__all__ = ["Competition", "OrganiserError", "Scores", "SubmissionError", "load_competition", "score", "validate"]
