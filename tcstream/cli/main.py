"""The `tcstream` command."""

import sys

import typer

from tcstream.cli import token, user
from tcstream.cli.evaluate import evaluate
from tcstream.errors import UserError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def root() -> None:
    """Route help-desk e-mail at the precision you ask for, and ask a person about the rest."""


app.command()(evaluate)
app.add_typer(user.app, name="user")
app.add_typer(token.app, name="token")


def main() -> None:
    try:
        app()
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
