"""Text to terms, in any language. The options are the preprocessing of the thesis's appendix A.6."""

import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import regex
import Stemmer

from tcstream.errors import UserError

# Byte tables that blank ASCII punctuation, and leave the bytes of other UTF-8 characters alone.
_BLANK = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
_BLANK_AND_LOWER = _BLANK.lower()

# Chinese and Japanese, and the scripts that Unicode breaks by dictionary: Thai, Lao, Khmer, Burmese.
_UNSPACED = r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Yi}\p{Line_Break=SA}]&&[\p{L}\p{Nl}]]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_RUNS = regex.compile(
    rf"({_LETTER}[{_LETTER}\p{{M}}]*|\p{{So}})|({_UNSPACED}[{_UNSPACED}\p{{M}}]*)", regex.V1
)
_CHARACTER = regex.compile(r"\P{M}\p{M}*")
# Soft hyphens, joiners and direction marks sit inside words. A zero-width space stands between them.
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}--\u200b]", regex.V1)
# Not every mark is an accent: Indic and Thai vowels are marks too, and they stay.
_ACCENTS = regex.compile(r"[\u0300-\u036f]")


@dataclass(frozen=True, slots=True)
class Tokeniser:
    """Splits text into runs of letters and digits. A symbol such as an emoji is a term of its own.

    Scripts written without spaces give each character and each pair of neighbours, which needs no dictionary.
    """

    fold_case: bool = True
    fold_accents: bool = False
    min_length: int = 1  # shorter words are dropped
    max_length: int | None = None  # longer words are cut
    stop_words: frozenset[str] = frozenset()
    stemmer: str = ""  # a Snowball language, or "porter"

    def __post_init__(self) -> None:
        if self.stemmer and self.stemmer not in Stemmer.algorithms():
            known = ", ".join(Stemmer.algorithms())
            raise UserError(f"There is no stemmer for {self.stemmer!r}. Choose one of: {known}.")
        # Stop words are spelt as the terms that they must match.
        object.__setattr__(self, "stop_words", frozenset(self._split(" ".join(self.stop_words))[0]))

    def __call__(self, text: str) -> list[str]:
        words, pieces = self._split(text)
        if self.min_length > 1 or self.stop_words:
            words = [word for word in words if len(word) >= self.min_length and word not in self.stop_words]
        if self.stemmer:
            words = _stemmer(self.stemmer).stemWords(words)
        if self.max_length and max(map(len, words), default=0) > self.max_length:
            words = [word[: self.max_length] for word in words]
        return words + pieces

    def _split(self, text: str) -> tuple[list[str], list[str]]:
        """The words, and the pieces of unspaced text, to which the options for words do not apply."""
        table = _BLANK_AND_LOWER if self.fold_case else _BLANK
        encoded = text.encode(errors="replace").translate(table)
        blanked = encoded.decode()
        if blanked.isascii():
            return blanked.split(), []
        # Where few words need the slow rules, only those get them. Otherwise one pass over it all is faster.
        chunks = blanked.split() if len(encoded) < 1.05 * len(blanked) else [blanked]
        words: list[str] = []
        pieces: list[str] = []
        for chunk in chunks:
            if chunk.isascii():
                words.append(chunk)
                continue
            for word, unspaced in _RUNS.findall(self._fold(chunk)):
                if word:
                    words.append(word)
                else:
                    characters = _CHARACTER.findall(unspaced)
                    pieces += characters + [first + second for first, second in pairwise(characters)]
        return words, pieces

    def _fold(self, chunk: str) -> str:
        chunk = unicodedata.normalize("NFKD", _INVISIBLE.sub("", chunk))
        if self.fold_case:
            chunk = chunk.casefold().replace("i\u0307", "i")  # Turkish İ folds to i and a second dot
        if self.fold_accents:
            chunk = _ACCENTS.sub("", chunk)
        return unicodedata.normalize("NFC", chunk)


@cache
def _stemmer(language: str) -> Any:
    return Stemmer.Stemmer(language)
