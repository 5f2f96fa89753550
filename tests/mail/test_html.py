import pytest

from tcstream.mail.html import html_to_text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<head><title>T</title><style>p{}</style></head><body>Hi<script>a<b</script>", "Hi"),
        ("<style>never closed<body>Hi", "Hi"),
        ("<!DOCTYPE html><!--[if mso]><p>no</p><![endif]-->Hi", "Hi"),
        ("re<b>fund</b>\n  &amp;&nbsp;1 < 2", "refund & 1 < 2"),
        ("<tr><td>a<td>b<tr><td>c", "a b\nc"),
        ("a<BR>b<p>c</p><pre>d\ne</pre>", "a\nb\n\nc\n\nd\ne"),
        ('<a title="a > b" href=x>link</a>', "link"),
        ('new<blockquote type="cite">old<br>older</blockquote>newer', "new\n> old\n> older\nnewer"),
        ("<blockquote>only indented</blockquote>", "only indented"),
        (f'<img src="data:image/png;base64,{"A" * 2_000_000}">after', "after"),
        ("<div>" * 20_000 + "deep", "deep"),
        (f"a&#{'9' * 5000};b", "ab"),
    ],
    ids=lambda value: value[:20],
)
def test_gives_what_a_reader_would_see(html, text):
    assert html_to_text(html) == text
