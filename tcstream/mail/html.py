"""HTML to the text that a reader would see, with quotations marked by ">".

One pass over the tags, with no tree: tree builders take quadratic time and memory on unclosed tags.
"""

import re
from html import unescape
from itertools import islice

from tcstream.mail import limits

_MARKUP = re.compile(
    r"""<(?=[!?/a-z])(?:
        !--.*?(?:-->|\Z)
      | (?P<unseen>style|script|title|xml)(?=[\s>]).*?(?:</(?P=unseen)\s*+>|(?=<body)|\Z)
      | (?P<closing>/)?(?P<name>[a-z][^\s/>]*+)(?P<attributes>(?:[^>=]++|=\s*+"[^"<]*+"|=)*+)>?
      | [!?/][^>]*+>?
    )""",
    re.I | re.S | re.X,
)
_PARAGRAPHS = frozenset({"p", "h1", "h2", "h3", "h4", "h5", "h6", "table", "ul", "ol", "hr", "pre"})
_LINES = frozenset(
    {
        "div",
        "tr",
        "li",
        "dt",
        "dd",
        "blockquote",
        "section",
        "article",
        "header",
        "footer",
        "center",
        "address",
    }
)
_CELLS = frozenset({"td", "th", "img", "option"})
_CITES = re.compile(r"cite|quote|border-left", re.I)  # a bare blockquote is how some editors indent
_LONG_NUMBER = re.compile(r"&#\d{9,}+;?")  # unescape() raises on thousands of digits
_QUOTE_MARKS = 5


class _Page:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.length = 0
        self._line: list[str] = []
        self._blockquotes: list[int] = [0]  # the depth of quotation within each one that is open
        self._preformatted = False

    def write(self, source: str) -> None:
        text = unescape(_LONG_NUMBER.sub("", source[: 2 * limits.BODY_CHARACTERS]))
        self.length += len(text if self._preformatted else text.strip())
        if self._preformatted:
            *whole_lines, text = text.split("\n")
            for line in whole_lines:
                self._line.append(line)
                self.end_line(keep_blank=True)
        self._line.append(text)

    def tag(self, name: str, closing: bool, attributes: str) -> None:
        if name in _CELLS:
            self._line.append(" ")
        elif name == "br" or name in _LINES or name in _PARAGRAPHS:
            self.end_line(keep_blank=name == "br")
            if name in _PARAGRAPHS:
                self.end_line(keep_blank=True)
        if name == "pre":
            self._preformatted = not closing
        elif name == "blockquote" and not closing:
            self._blockquotes.append(self._blockquotes[-1] + bool(_CITES.search(attributes)))
        elif name == "blockquote" and len(self._blockquotes) > 1:
            self._blockquotes.pop()

    def end_line(self, keep_blank: bool = False) -> None:
        line = " ".join("".join(self._line).split())
        self._line.clear()
        if line:
            self.lines.append("> " * min(self._blockquotes[-1], _QUOTE_MARKS) + line)
        elif keep_blank and self.lines and self.lines[-1]:
            self.lines.append("")


def html_to_text(html: str) -> str:
    page, position = _Page(), 0
    for markup in islice(_MARKUP.finditer(html), limits.HTML_TAGS):
        if markup.start() > position:
            page.write(html[position : markup.start()])
        position = markup.end()
        if markup["name"]:
            page.tag(markup["name"].lower(), bool(markup["closing"]), markup["attributes"])
        if page.length > limits.BODY_CHARACTERS:
            break
    following = _MARKUP.search(html, position)
    page.write(html[position : following.start() if following else None])
    page.end_line()
    return "\n".join(page.lines).strip()
