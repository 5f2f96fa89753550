"""The decision table. The first line that applies wins.

The model's lines stand apart from the others, so that it sees only the mail that reaches them, in batches.
"""

from collections.abc import Sequence

from tcstream.config.settings import Config, Rule
from tcstream.domain.learning import UNWANTED, Prediction
from tcstream.domain.records import Decision
from tcstream.mail.stamp import passes
from tcstream.routing.letter import Letter
from tcstream.routing.rules import matching
from tcstream.routing.teams import Roster
from tcstream.routing.threads import Thread, answers_ticket, continues


def before_model(
    letter: Letter, cited: Sequence[Thread], config: Config, roster: Roster, installation: str
) -> Decision | None:
    """None leaves the message to the model. Rules and threads for another brand's team do not apply."""
    mail = letter.mail
    if passes(mail, installation) >= 2:
        return Decision("hold", "loop")
    threads = (each for each in cited if _may_have(each.team, letter, roster) and continues(mail, each))
    thread = next(threads, None)
    rules = (rule for rule in matching(config.rules, letter) if _applies(rule, letter, roster, thread))
    if rule := next(rules, None):
        if rule.unwanted:
            return Decision("route", "unwanted", UNWANTED, rule.name)
        team = roster.find(rule.team) if rule.team else None
        return Decision("route" if team else "hold", "rule", team.id if team else None, rule.name)
    if letter.automatic:
        return Decision("route", "automatic")
    if mail.problem:
        return Decision("hold", "unreadable", detail=mail.problem)
    if thread and thread.held:
        waits_for = None if is_urgent(letter, config) else thread.first
        return Decision("hold", "thread", thread=thread.first, waits_for=waits_for)
    if thread:
        return Decision("route", "thread", thread.team, thread=thread.first)
    if answers_ticket(mail, config.routing.ticket_pattern):
        return Decision("route", "thread", detail="its subject has a ticket number")
    return None


def by_model(
    prediction: Prediction | None, roster: Roster, source: str, recipients: Sequence[str]
) -> Decision:
    """With no prediction, the model has failed on this message."""
    if prediction is None:
        return Decision("hold", "unsure", detail="the model failed on it")
    first, confidence = prediction.ranking[0] if prediction.ranking else (None, None)
    team, sure = roster.get(first), prediction.abstain_reason is None
    held = Decision("hold", prediction.abstain_reason or "unsure", team.id if team else None)
    held = held._replace(confidence=confidence, duplicate_of=prediction.duplicate_of, prediction=prediction)
    if sure and first == UNWANTED:
        return held._replace(action="route", reason="unwanted", team=UNWANTED, checked=prediction.checked)
    if prediction.suspended:
        return held._replace(detail="the likeliest team is paused, because too much of its mail was wrong")
    if not (sure and team):
        return held
    if not team.serves(source, recipients):
        return held._replace(detail="the likeliest team takes no mail that came this way")
    return held._replace(action="route", reason="model", checked=prediction.checked)


def is_urgent(letter: Letter, config: Config) -> bool:
    by_headers = letter.mail.urgent and config.routing.urgent_headers
    return by_headers or any(matching([rule for rule in config.rules if rule.urgent], letter))


def _applies(rule: Rule, letter: Letter, roster: Roster, thread: Thread | None) -> bool:
    """A person's label on a thread outranks a rule that names a team."""
    if rule.team is None:
        return rule.hold or rule.unwanted
    team = roster.find(rule.team)
    return not (thread and thread.labelled) and _may_have(team.id if team else None, letter, roster)


def _may_have(id: int | None, letter: Letter, roster: Roster) -> bool:
    team = roster.get(id)
    return team is None or team.serves(letter.source, letter.recipients)
