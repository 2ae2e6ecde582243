"""The `cdcl-bench` command. Commands import the library only when they run, so that help is instant."""

import atexit
import gc
import os
import sys
from typing import Any

import click

from cdcl_bench.cli.contests import validate
from cdcl_bench.cli.demo import demo
from cdcl_bench.cli.leaderboard import leaderboard
from cdcl_bench.cli.plot import plot, report
from cdcl_bench.cli.probe import probe
from cdcl_bench.cli.score import compare, convert, score, table
from cdcl_bench.cli.splits import import_split, make_split, splits
from cdcl_bench.errors import InputError
from cdcl_bench.files.inputs import protecting_inputs

PLUGINS = "cdcl_bench.commands"
# Help lists the baselines' commands from here, since finding entry points takes as long as importing click.
SUMMARIES = {
    "extract": "Make features from texts, videos or images.",
    "train": "Train a baseline, selecting on val.",
    "predict": "Write a submission for a subset, or for --annotations.",
    "search": "Find the moments that a sentence describes.",
}


class _Main(click.Group):
    """Adds the commands of entry points, and turns bad input into a short message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of the work, not of the alphabet

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] in SUMMARIES or args[0] not in self.commands:
            from importlib.metadata import entry_points

            self.commands.pop(args[0], None)  # a summary must never run in a command's place
            for plugin in entry_points(group=PLUGINS):
                self.add_command(plugin.load(), plugin.name)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with protecting_inputs():
                return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}." if error.filename else str(error)
            ) from None
        except MemoryError:
            raise click.ClickException("Memory ran out: there is not enough for this input.") from None


def _log_to_standard_error() -> None:
    import logging

    class Echo(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            click.echo(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), err=True)

    for package in ("cdcl_bench", "cdcl_baselines"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [Echo()], False
        logger.setLevel(logging.INFO)


@click.group(
    cls=_Main,
    commands=[
        *(demo, make_split, import_split, splits),
        *(score, probe, compare, table, report, plot),
        *(convert, validate, leaderboard),
        *(click.Command(name, help=summary) for name, summary in SUMMARIES.items()),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
@click.version_option(package_name="cdcl-bench")
def main() -> None:
    """Does a video retrieval model know what happens, or only where moments usually lie?"""
    from cdcl_bench.findings import forget_warnings

    _log_to_standard_error()
    forget_warnings()  # a process may run several commands
    gc.set_threshold(100_000)  # looking for cycles while importing, and again at exit, is a tenth of a `score`
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # its idle threads would spin on the cores that parse
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    # Triton, which comes with PyTorch's CUDA build, would print pages about its objects having leaked.
    if "triton" not in sys.modules:
        gc.freeze()
