"""The one source of truth: schema, migrations and every query."""
