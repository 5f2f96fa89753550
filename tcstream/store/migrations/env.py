"""Alembic's entry point. Migrations run inside the transaction that `upgrade` is given."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
