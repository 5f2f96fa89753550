"""The commented config that `init` writes."""

import json
from collections.abc import Mapping

from tcstream.config.values import ascii_name

STARTER = """\
# tcstream's settings. Relative paths start at this file, and docs/configuration.md lists every key.
# Replace each example.com address, then run `tcstream check`.

[store]
url = "sqlite:///tcstream.db"

[smtp]
listen = "127.0.0.1:10025"             # your mail server sends help-desk mail here
recipients = ["support@example.com"]   # mail to any other address is refused
protocol = "smtp"                      # or "lmtp"

[relay]
url = "smtp://127.0.0.1:10026"         # routed mail goes back to your mail server here

[http]
listen = "127.0.0.1:8025"              # the review desk, the API and /metrics

[routing]
mode = "observe"                       # all mail goes to the fallback address until this is "live"
target_precision = 0.95                # the share of routed mail that must reach the right team
hold = "4h"                            # how long unsure mail waits for a person
fallback = "desk@example.com"          # the mailbox that gets this mail today

# To take mail from a Redis stream as well:
# [redis]
# url = "redis://127.0.0.1:6379"

# Rules come before the model, and the first that matches wins:
# [[rules]]
# name = "A person reads legal threats"
# text = ["solicitor", "legal action"]
# hold = true

# One table for each team. `live = true` lets one team go live while the rest are observed.
"""

NO_TEAMS = """
# [teams."Billing"]
# address = "billing@example.com"
# description = "Invoices, payments and refunds"
"""


def starter_config(examples: Mapping[str, int]) -> str:
    tables = (
        f"\n[teams.{toml_string(name)}]  # {count:,} examples\n"
        f'address = "team-{ascii_name(name)}@example.com"\n'
        'description = ""\n'
        for name, count in sorted(examples.items())
    )
    return STARTER + ("".join(tables) or NO_TEAMS)


def toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
