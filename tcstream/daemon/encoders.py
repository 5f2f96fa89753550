"""The configured encoder, or words alone."""

from collections.abc import Callable

from tcstream.learn.auto.encoder import Encoder, EncoderUnavailable, load_encoder


def encoder_or_words(name: str, *, download: bool, say: Callable[[str], object]) -> Encoder | None:
    try:
        return load_encoder(name, download=download)
    except EncoderUnavailable as error:
        say(f"{error}. Going on with words alone.")
        return None
