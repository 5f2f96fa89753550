import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcstream.mail.quotes import new_text
from tcstream.mail.read import read_mail

OUTLOOK = (
    "From: Desk <desk@example.com>\nSent: Monday, 2 March 2026 16:02\nTo: Ann\nSubject: Login\n\nOld words"
)


@pytest.mark.parametrize(
    "history",
    [
        "On Mon, 2 Mar 2026 at 16:02, Desk <desk@example.com> wrote:\n> Old words",
        "On Mon, 2 Mar 2026 at 16:02, Desk <\ndesk@example.com> wrote:\n\n> Old words",
        "Am 02.03.26 um 16:02 schrieb Desk:\n> Old words",
        "2026-03-02 16:02 GMT+01:00 Desk <desk@example.com>:\n> Old words",
        "On 2 March 2026, Desk wrote:\nOld words",
        "> ---------- Forwarded message ---------\n> Old words",
        "-----Original Message-----\nOld words",
        f"________________________________\n{OUTLOOK}",
        "Von: Desk\nGesendet: Montag, 2. März 2026\nAn: Ann\n\nOld words",
        "##- Please type your reply above this line -##\nOld words",
    ],
)
def test_a_reply_loses_its_history(history):
    assert new_text(f"Still broken.\n\n{history}", "Re: Login", cites_mail=False) == "Still broken."


@pytest.mark.parametrize(
    "copy",
    [
        f"---------- Forwarded message ---------\n{OUTLOOK}",
        "Begin forwarded message:\n\n> From: Ann\n> Subject: Login\n>\n> Old words",
        OUTLOOK,
    ],
)
def test_a_forward_keeps_the_forwarded_text(copy):
    text = new_text(f"For you.\n\n{copy}", "Fwd: Login", cites_mail=True)
    assert text == "For you.\n\nSubject: Login\n\nOld words"


@pytest.mark.parametrize(
    ("subject", "body"),
    [
        ("Error", "I typed\n> install(x)  \n\n\nand it failed"),
        ("Re: Error", "Hello\nThe installer wrote:\ndisk full"),
        ("Re: Trip", "Please change it\nFrom: Leeds\nTo: York"),
    ],
)
def test_what_only_looks_like_history_stays(subject, body):
    assert new_text(body, subject, cites_mail=False) == body


def test_a_reply_that_is_all_quotation_is_read_whole():
    assert new_text("> My card failed", "Re: Card", cites_mail=True) == "My card failed"


def test_flowed_text_does_not_join_an_answer_to_its_quotation():
    raw = b"Subject: Re: x\nContent-Type: text/plain; format=flowed\n\n> Which one? \nThe red one"
    assert read_mail(raw).text == "The red one"


@given(st.lists(st.tuples(st.booleans(), st.text("abc ", min_size=1).map("x{}x".format)), min_size=1))
def test_no_answer_between_quotations_is_lost(lines):
    body = "\n".join("> " * quoted + words for quoted, words in lines)
    answers = [words for quoted, words in lines if not quoted] or [words for _, words in lines]
    assert new_text(body, "Re: x", cites_mail=True).split("\n") == answers
