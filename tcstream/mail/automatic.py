"""Bounces and absence notices. Alerts and web forms are sent by programs too, but they are requests."""

import re

from tcstream.mail.parts import Part

_REPORTS = ("delivery-status", "global-delivery-status", "disposition-notification")
_REPLY_FIELDS = ("x-autoreply", "x-autorespond", "x-failed-recipients")
# Only prefixes that programs write: a person may well ask about "Out of office not working".
_NOTICE_SUBJECT = re.compile(
    r"(?:automatic reply|auto-?reply|out of office auto-?reply|automatische antwort|réponse automatique"
    r"|respuesta automática|risposta automatica|automatisch antwoord|resposta automática) ?:",
    re.I,
)
_ABSENCE = re.compile(r"out of (?:the )?office|abwesen|absen[ct]|vacation|auto:", re.I)
_BOUNCE = re.compile(r"undeliver|returned mail|delivery (?:status|fail|has failed)|failure notice", re.I)


def is_notice_subject(subject: str) -> bool:
    return bool(_NOTICE_SUBJECT.match(subject))


def is_automatic(message: Part, sender: str, subject: str) -> bool:
    fields = message.first
    submitted = fields.get("auto-submitted", "").lower()  # RFC 3834, 5
    mailbox = sender.partition("@")[0]
    return bool(
        submitted.startswith("auto-replied")
        or message.options.get("report-type", "").lower() in _REPORTS
        or mailbox == "mailer-daemon"
        or (mailbox in ("postmaster", "") and _BOUNCE.search(subject))
        or any(fields.get(name, "no").lower() not in ("no", "false") for name in _REPLY_FIELDS)
        or "auto_reply" in (fields.get("precedence", "").lower(), fields.get("x-precedence", "").lower())
        or (submitted != "no" and is_notice_subject(subject))
        # Exchange and Domino mark their absence notices as auto-generated.
        or (submitted.startswith("auto-generated") and "in-reply-to" in fields and _ABSENCE.match(subject))
    )
