"""Which parts of a message are its text, and which are its attachments."""

import mimetypes
import re

from tcstream.mail import limits
from tcstream.mail.charsets import storable, to_text
from tcstream.mail.headers import decode_words
from tcstream.mail.html import html_to_text
from tcstream.mail.parts import Part

_TEXT_TYPES = frozenset({"text/plain", "text/html", "text/enriched", "text/richtext", "text/markdown"})
_PLUMBING = re.compile(r"signature$|pgp-encrypted$|delivery-status$|notification$|rfc822-headers$")
_META_CHARSET = re.compile(rb"""charset=["']?([\w-]++)""", re.I)
_SOFT_BREAK = re.compile(r"^(?!>|-- $)(.*) \n(?![>\n])", re.M)
_SEE_HTML = re.compile(r"\bhtml\b", re.I)
_STUB_CHARACTERS = 200  # "Please view this message in an HTML reader"
_BYTES_PER_CHARACTER = 12  # at worst: four bytes, each quoted as three


def attachments_of(part: Part) -> list[Part]:
    if part.children and not part.encloses_mail:
        return [found for child in part.children for found in attachments_of(child)]
    if part.media_type in _TEXT_TYPES:
        return [part] if part.is_attached or part.filename else []
    return [] if _PLUMBING.search(part.media_type) else [part]


def name_of(attachment: Part) -> str:
    if attachment.encloses_mail:
        return attachment.filename or "message.eml"
    return attachment.filename or "unnamed" + (mimetypes.guess_extension(attachment.media_type) or "")


class TextReader:
    """Reads one message, and stops decoding once it has had enough."""

    def __init__(self) -> None:
        self.enclosed: list[Part] = []  # mail forwarded as an attachment
        self._bytes_left = limits.ENCODED_BYTES
        self._characters_left = limits.BODY_CHARACTERS
        self._tags_left = limits.HTML_TAGS

    def read(self, part: Part) -> str:
        if part.encloses_mail:
            self.enclosed.extend(part.children)
            return ""
        if part.media_type == "multipart/alternative":
            return self._one_alternative(part.children)
        if part.children:
            texts = (self.read(child) for child in part.children if child.children or not child.is_attached)
            return "\n\n".join(filter(None, texts))
        return self._decode(part) if part.media_type in _TEXT_TYPES else ""

    def read_enclosed(self) -> list[str]:
        # Reading one may add to the list, which the loop then reaches.
        return [
            f"{decode_words(mail.first.get('subject', ''))}\n\n{self.read(mail)}".strip()
            for mail in self.enclosed
        ]

    def _one_alternative(self, alternatives: list[Part]) -> str:
        stub = ""
        for alternative in sorted(alternatives, key=lambda part: part.media_type != "text/plain"):
            text = self.read(alternative)
            if len(text) > _STUB_CHARACTERS or (text and not _SEE_HTML.search(text)):
                return text
            stub = text or stub
        return stub

    def _decode(self, part: Part) -> str:
        if min(self._bytes_left, self._characters_left, self._tags_left) <= 0:
            return ""
        is_html = part.media_type in ("text/html", "text/enriched", "text/richtext")
        most = (
            self._bytes_left
            if is_html
            else min(self._bytes_left, self._characters_left * _BYTES_PER_CHARACTER)
        )
        self._bytes_left -= min(most, part.end - part.start)
        data, charset = part.content(most), part.options.get("charset", "")
        if is_html and not charset and (meta := _META_CHARSET.search(data, 0, 2048)):
            charset = meta[1].decode()
        text = to_text(data, charset).replace("\r\n", "\n").replace("\r", "\n")
        if is_html:
            self._tags_left -= text.count("<")
            text = storable(html_to_text(text))
        elif part.options.get("format", "").lower() == "flowed":  # RFC 3676, 4.2
            text = _SOFT_BREAK.sub(r"\1" if part.options.get("delsp", "").lower() == "yes" else r"\1 ", text)
        text = text.strip()[: self._characters_left]
        self._characters_left -= len(text)
        return text
