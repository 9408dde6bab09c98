command: python -m detmap.leaderboard.codabench $input $output
