"""The `detmap` command. Each subcommand imports the library only when it runs."""

import gc
import os
import sys
from typing import Any

import click

import detmap
from detmap.base.errors import InputError
from detmap.base.extras import MissingExtraError
from detmap.base.messages import as_argument, spelled
from detmap.base.progress import reporting
from detmap.cli.compare import compare_command
from detmap.cli.eval import eval_command
from detmap.cli.explain import explain_command
from detmap.cli.init_competition import init_competition_command
from detmap.cli.leaderboard import score_command, validate_command
from detmap.cli.rank import rank_command
from detmap.cli.shared import show_progress


def _print_version(context: click.Context, parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        from detmap.base.threads import thread_count
        from detmap.kernels.compiling.runtime import back_end

        click.echo(f"detmap {detmap.__version__} (kernels: {back_end()}, threads: {thread_count(None, sys.maxsize)})")
        context.exit()


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        with reporting(show_progress if sys.stderr.isatty() else None), spelled(as_argument):
            try:
                return super().invoke(context)
            except InputError as error:
                click.echo(error.for_terminal(), err=True)
                context.exit(error.exit_status)
            except MissingExtraError as error:
                click.echo(error, err=True)
                context.exit(2)


@click.group(
    cls=_Commands,
    commands=[
        compare_command,
        eval_command,
        explain_command,
        init_competition_command,
        rank_command,
        score_command,
        validate_command,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version and back end.",
)
def commands() -> None:
    """Exact, fast mAP for object detection."""


def _run() -> int:
    if sys.stdout is None:
        click.echo("Standard output is closed, so nothing can be printed.", err=True)
        return 2
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        commands()
    except SystemExit as ending:
        return int(ending.code or 0)
    except OSError as error:  # any fault in reading or saving a file is an InputError by now
        click.echo(f"The output cannot be written: {error.strerror}.", err=True)
    return 2


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # detmap multiplies no matrices, and idle BLAS threads spin
    gc.disable()  # one short run that makes few cycles
    os._exit(_run())  # click has flushed the output, and taking every module apart would add a twentieth to the run
