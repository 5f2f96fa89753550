import email
import email.policy

from hypothesis import example, given
from hypothesis import strategies as st

from tcstream.mail.compose import compose
from tcstream.mail.read import read_mail

TEXT = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]))


def test_a_form_reads_back():
    raw = compose("Reçu", "Line one\nLine two", '"Lée, Ann" <Ann@example.com>', "desk@example.com")
    mail = read_mail(raw)
    assert (mail.subject, mail.text) == ("Reçu", "Line one\nLine two")
    assert (mail.sender_name, mail.sender, mail.addressees) == (
        "Lée, Ann",
        "ann@example.com",
        ("desk@example.com",),
    )
    assert b"<Ann@example.com>" in raw


@given(TEXT, TEXT, TEXT)
@example("=?utf-8?q?x?=\r\nBcc: a@b", "\r\n.\r\n" + "long " * 999, "a@b\r\nBcc: c@d")
@example("é" * 999, "x", f"{'é' * 300} <a@b>")
def test_whatever_is_typed_stays_text(subject, text, sender):
    raw = compose(subject, text, sender, "desk@example.com")
    message = email.message_from_bytes(raw, policy=email.policy.default)
    assert len(message) == 8
    assert not message.defects
    assert all(len(line) <= 998 and b"\n" not in line and b"\r" not in line for line in raw.split(b"\r\n"))
    mail = read_mail(raw)
    assert mail.subject == " ".join(subject.split())
    assert mail.body.lstrip("\ufeff").split() == text.lstrip("\ufeff").split()
