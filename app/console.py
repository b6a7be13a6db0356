"""What every command says, and how it ends."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

import faceskull as fs
from faceskull.geometry.errors import InputError, WorkersLost

WORKERS_LOST = 1
BAD_INPUT = 2
NOT_CONVERGED = 3
INTERRUPTED = 130
LEAD = "A reconstruction is a lead, never an identification."


def command_line(context: typer.Context, **settled: object) -> str:
    """The command that repeats this run. A report is passed on, so it names no folders."""
    words = [
        "faceskull",
        *context.command_path.removeprefix(context.find_root().command_path).split(),
    ]
    for parameter in context.command.params:
        value = (context.params | settled)[str(parameter.name)]
        if value != parameter.default or parameter.name in settled:
            option = [name for name in parameter.opts if name.startswith("--")]
            if isinstance(value, bool):
                words += option if value else parameter.secondary_opts
                continue
            for one in value if isinstance(value, list | tuple) else [value]:
                words += [*option, Path(str(one)).name or "."]
    return shlex.join(words)


def describe(skull: fs.Skull) -> None:
    typer.echo(f"{skull.name}: {len(skull.markers)} markers")
    if skull.ignored:
        typer.echo(f"Ignored (unknown name, or no position): {', '.join(map(repr, skull.ignored))}")
    for note in skull.notes:
        typer.echo(note)


@contextmanager
def plain_errors(if_stopped: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None
    except WorkersLost as error:
        typer.echo(f"Error: {error}. {if_stopped}", err=True)
        raise typer.Exit(WORKERS_LOST) from None
    except KeyboardInterrupt:
        typer.echo(f"Interrupted. {if_stopped}".strip(), err=True)
        raise typer.Exit(INTERRUPTED) from None
