# Only for a phase that sets hide_output.
command: python -m detmap.leaderboard.codabench $input $output --split public --split private --output-is-hidden
