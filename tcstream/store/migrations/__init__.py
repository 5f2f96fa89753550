"""Brings a store's schema up to date."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from tcstream.errors import UserError

HEAD = "0001"


def upgrade(connection: Connection) -> None:
    known = inspect(connection).has_table("alembic_version")
    version = connection.scalar(text("SELECT version_num FROM alembic_version")) if known else None
    if version == HEAD:
        return
    if version and version > HEAD:
        raise UserError(
            f"the store has format {version}, from a newer tcstream; this one reads up to {HEAD}. "
            "Upgrade tcstream, or restore a backup."
        )
    from alembic import command, config  # slow to import, and seldom needed

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(settings, HEAD)
