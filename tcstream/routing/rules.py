"""Whether a rule of the config matches a message."""

from collections.abc import Iterable, Iterator, Sequence

from tcstream.config.settings import Rule
from tcstream.mail.read import decoded_header
from tcstream.routing.letter import Letter


def first_match(rules: Sequence[Rule], letter: Letter) -> Rule | None:
    return next((rule for rule in rules if all(_conditions(rule, letter))), None)


def _conditions(rule: Rule, letter: Letter) -> Iterator[bool]:
    """The cheap ones come first, and a condition that the rule leaves out is not yielded."""
    mail = letter.mail
    if rule.sender:
        yield _is_any([mail.sender], rule.sender)
    if rule.domain:
        domain = "." + mail.sender.rpartition("@")[2]
        yield any(domain.endswith("." + wanted.lower().lstrip("@*.")) for wanted in rule.domain)
    if rule.recipient:
        original = decoded_header(mail, "x-original-to")
        yield _is_any([*letter.recipients, *mail.addressees, *original], rule.recipient)
    for name, phrases in rule.header.items():
        yield any(_contains(value, phrases) for value in decoded_header(mail, name.lower()))
    for text, phrases, pattern in (
        (mail.subject, rule.subject, rule.subject_pattern),
        (mail.text, rule.text, rule.text_pattern),
    ):
        if phrases:
            yield _contains(text, phrases)
        if pattern:
            yield pattern.search(text) is not None


def _is_any(addresses: Iterable[str], wanted: Iterable[str]) -> bool:
    return not {address.strip("<> ").lower() for address in addresses}.isdisjoint(map(str.lower, wanted))


def _contains(text: str, phrases: Iterable[str]) -> bool:
    """Spacing is evened out, because mail programs wrap lines in the middle of a phrase."""
    text = " ".join(text.casefold().split())
    return any(" ".join(phrase.casefold().split()) in text for phrase in phrases)
