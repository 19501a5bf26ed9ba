"""Verifying a broker's certificate, also on a Pi whose date is behind.

A Pi's date stands still while its power is off. Where NTP is blocked, the right time comes from a host, over this very
connection. So after a failure for that cause alone, the certificate's start date is ignored for one connection. Its
signature, its name and its expiry are still checked.
"""

import ssl
import time
from pathlib import Path

from marigraph_core.errors import InputError

# These are OpenSSL's X509_V_FLAG_NO_CHECK_TIME and X509_V_ERR_ codes, which Python does not name.
NO_CHECK_TIME = ssl.VerifyFlags(0x200000)
NOT_YET_VALID = 9
EXPIRED = 10
HOSTNAME_MISMATCH = 62
IP_ADDRESS_MISMATCH = 64

WRONG_NAME_CURE = "use in mqtt.url the name that the certificate was made for"
CURES = {
    EXPIRED: "renew it, or check this machine's date",
    HOSTNAME_MISMATCH: WRONG_NAME_CURE,
    IP_ADDRESS_MISMATCH: WRONG_NAME_CURE,
}
USUAL_CURE = "set mqtt.ca_file to the certificate of the authority that signed it"


class _ExpiryCheckingSocket(ssl.SSLSocket):
    """OpenSSL can ignore only both dates together, so this checks the expiry itself, before any login is sent."""

    def do_handshake(self, block: bool = False) -> None:
        """Shake hands, and refuse a certificate that has expired."""
        super().do_handshake(block)
        certificate = self.getpeercert() or {}
        if ssl.cert_time_to_seconds(str(certificate["notAfter"])) < time.time():
            self.close()
            error = ssl.SSLCertVerificationError()
            error.verify_code = EXPIRED
            error.verify_message = "certificate has expired"
            raise error


def client_context(ca_file: Path | None) -> ssl.SSLContext:
    """Return a context that trusts the authority in `ca_file`, or else the system's authorities.

    Raises:
        InputError: The file holds no certificate.
    """
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"mqtt.ca_file: cannot read {ca_file}; name a PEM certificate.") from error
    if ca_file:
        # From Python 3.13 an authority must state its key's usage. One made as Mosquitto's manual shows does not.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.sslsocket_class = _ExpiryCheckingSocket
    return context


def is_not_yet_valid(error: ssl.SSLCertVerificationError) -> bool:
    """Return whether a certificate failed because it starts after this machine's date."""
    return error.verify_code == NOT_YET_VALID


def ignore_start_date(context: ssl.SSLContext) -> None:
    """Accept certificates that start after this machine's date, until `check_dates` is called."""
    context.verify_flags |= NO_CHECK_TIME


def check_dates(context: ssl.SSLContext) -> None:
    """Check the dates of the whole chain again."""
    context.verify_flags &= ~int(NO_CHECK_TIME)


def describe_failure(error: ssl.SSLCertVerificationError) -> str:
    """Return the rest of a sentence that starts with the broker's address, and names the cure."""
    return f"has a certificate that fails ({error.verify_message}): {CURES.get(error.verify_code, USUAL_CURE)}"
