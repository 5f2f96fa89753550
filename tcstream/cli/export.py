"""`tcstream export`: the labelled examples, as `import` reads them."""

from datetime import UTC, datetime

from tcstream.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, opened, print_json


def export(config_file: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = True) -> None:
    """Print every labelled example as JSON lines."""
    from tcstream.store import history

    with opened(config_file) as (_, store), store.reading() as connection:
        for label, subject, text, date in history.labelled(connection):
            dated = {"date": datetime.fromtimestamp(date, UTC).isoformat()} if date else {}
            print_json({"label": label, "subject": subject, "text": text} | dated)
