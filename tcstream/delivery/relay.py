"""A kept SMTP connection to the relay.

Failure policy: only a 5xx reply that is about this message or its address is final. A refused login or relay
is the server's mistake or ours, and is tried again without end.
"""

import contextlib
import ipaddress
import re
from urllib.parse import unquote, urlsplit

from aiosmtplib import SMTP, SMTPException, SMTPResponse, SMTPResponseException

from tcstream.config.settings import RelaySettings
from tcstream.delivery.parcel import Deferred, Parcel, Refused, Unreachable

LOGIN_CODES = {530, 534, 535, 538}
ABOUT_US = re.compile(r"\brelay|5\.7\.64|authenticat(?!ed email)|client host rejected|rcpthosts", re.I)
ABOUT_THE_ADDRESS = re.compile(r"\b5\.1\.\d")  # such as Postfix's "User unknown in relay recipient table"

ODD_LF = re.compile(rb"\n(?:\.|(?<!\r\n))")  # before a dot, or bare
BARE_CR = re.compile(rb"\r(?!\n)")


class RelayLink:
    def __init__(self, settings: RelaySettings, hostname: str) -> None:
        url = urlsplit(settings.url.get_secret_value())
        implicit_tls = url.scheme == "smtps"
        password = settings.password.get_secret_value() if settings.password else unquote(url.password or "")
        self._timeout = settings.timeout
        starttls = False if implicit_tls else _starttls(settings, url.hostname or "", bool(url.username))
        self._client = SMTP(
            hostname=url.hostname,
            port=url.port or (465 if implicit_tls else 25),
            username=unquote(url.username) if url.username else None,
            password=password if url.username else None,
            local_hostname=hostname,
            use_tls=implicit_tls,
            start_tls=starttls,
            cert_bundle=str(settings.ca_file) if settings.ca_file else None,
            timeout=settings.timeout,
        )

    async def connect(self) -> None:
        self._client.close()
        try:
            await self._client.connect()
            if self._client.is_ehlo_or_helo_needed:
                await self._client.ehlo()
        except (SMTPException, OSError) as error:
            self._client.close()
            words = _words(error) if isinstance(error, SMTPResponseException) else str(error)
            raise Unreachable(words or type(error).__name__) from None

    async def send(self, parcel: Parcel) -> str:
        data = _wire_form(parcel.data)
        try:
            if not await self._begin_on_kept_connection(parcel, data):
                await self.connect()
                await self._begin(parcel, data)
            protocol = self._client.protocol
            assert protocol is not None
            protocol.write(data)
            # A time-out here means "perhaps delivered", so RFC 5321, 4.5.3.2.6 asks for patience.
            return _words(_expect(2, await protocol.read_response(timeout=5 * self._timeout)))
        except SMTPResponseException as reply:
            await self.close()
            raise _failure(reply) from None
        except (SMTPException, OSError) as error:
            self._client.close()
            raise Deferred(str(error) or type(error).__name__) from None

    async def close(self) -> None:
        if self._client.is_connected:
            with contextlib.suppress(SMTPException, OSError):
                await self._client.quit(timeout=2)
        self._client.close()

    async def _begin_on_kept_connection(self, parcel: Parcel, data: bytes) -> bool:
        """False if the connection has gone stale, or the server has had enough of it."""
        if not self._client.is_connected:
            return False
        try:
            await self._begin(parcel, data)
        except (SMTPException, OSError):
            if self._client.is_connected:
                raise
            return False
        return True

    async def _begin(self, parcel: Parcel, data: bytes) -> None:
        client, options = self._client, ""
        if not data.isascii() and client.supports_extension("8bitmime"):
            options += " BODY=8BITMIME"
        if not (parcel.sender + parcel.destination).isascii():
            if not client.supports_extension("smtputf8"):
                raise Refused("the relay does not offer SMTPUTF8, which this sender or address needs")
            options += " SMTPUTF8"
        if not parcel.sender.isprintable():
            raise Refused("the sender's address has control characters; relay.sender would replace it")
        _expect(2, await client.execute_command(f"MAIL FROM:<{parcel.sender}>{options}".encode()))
        _expect(2, await client.execute_command(f"RCPT TO:<{parcel.destination}>".encode()))
        _expect(3, await client.execute_command(b"DATA"))


def _starttls(settings: RelaySettings, host: str, login: bool) -> bool | None:
    """True requires it, and None uses it where it is offered."""
    if login or settings.starttls == "require":
        return True
    # A local Postfix offers a self-signed certificate, which would stop all mail and protect none.
    return False if settings.starttls == "off" or _is_loopback(host) else None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _wire_form(message: bytes) -> bytes:
    """CRLF line ends, doubled dots and the closing dot. aiosmtplib's own way is ten times slower."""
    if ODD_LF.search(message) or BARE_CR.search(message):
        message = message.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        message = message.replace(b"\n", b"\r\n").replace(b"\n.", b"\n..")
    return message + (b".\r\n" if message.endswith(b"\n") else b"\r\n.\r\n")


def _expect(first_digit: int, reply: SMTPResponse) -> SMTPResponse:
    if reply.code // 100 != first_digit:
        raise SMTPResponseException(reply.code, reply.message)
    return reply


def _words(reply: SMTPResponse | SMTPResponseException) -> str:
    return f"{reply.code} {reply.message}"


def _failure(reply: SMTPResponseException) -> Exception:
    words = re.sub(r"\S+@\S+", "", reply.message)  # an address may itself say "relay"
    about_us = reply.code in LOGIN_CODES or (ABOUT_US.search(words) and not ABOUT_THE_ADDRESS.search(words))
    return Refused(_words(reply)) if reply.code // 100 == 5 and not about_us else Deferred(_words(reply))
