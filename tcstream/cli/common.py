"""What the commands share."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from tcstream.config.settings import Config
    from tcstream.store.database import Store

ConfigOption = Annotated[
    Path, typer.Option("--config", "-c", envvar="TCSTREAM_CONFIG", metavar="FILE", help="The config file.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]

DEFAULT_CONFIG = Path("tcstream.toml")


@contextmanager
def opened(path: Path) -> Iterator[tuple["Config", "Store"]]:
    from sqlalchemy.exc import OperationalError

    from tcstream.config.load import load_config
    from tcstream.errors import UserError
    from tcstream.store.database import Store, describe

    config = load_config(path)
    store = Store(config.store.url.get_secret_value())
    try:
        yield config, store
    except OperationalError as error:
        raise UserError(f"the store failed: {describe(error)}. Put that right, and run this again.") from None
    finally:
        store.close()


def print_json(value: Any) -> None:
    print(json.dumps(value))


def warn(text: str) -> None:
    print(text, file=sys.stderr)
