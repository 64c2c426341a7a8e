"""Remediation hints for TLS certificate verification errors."""

import ssl

from psi_monitor.errors import ErrorMessage

# OpenSSL's X509_V_ERR_* verification codes.
_UNKNOWN_AUTHORITY_CODES = (2, 18, 19, 20, 21)
_VALIDITY_PERIOD_CODES = (9, 10)
_HOST_MISMATCH_CODES = (62, 64)
_STRICT_MODE_CODES = (78, *range(80, 95))


def get_certificate_hint(error: BaseException | None, ca_file: str | None) -> str:
    """Return a hint for the certificate verification error that caused `error`, or "" if there is none.

    The hint starts with a space, so that it can be appended to a message.
    """
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    verify_code = getattr(error, "verify_code", None)
    if verify_code in _STRICT_MODE_CODES:
        return ErrorMessage("mail.certificate_nonconforming_hint")
    if verify_code in _UNKNOWN_AUTHORITY_CODES and ca_file:
        return ErrorMessage("mail.certificate_incomplete_chain_hint")
    if verify_code in _UNKNOWN_AUTHORITY_CODES:
        return ErrorMessage("mail.certificate_unknown_authority_hint")
    if verify_code in _HOST_MISMATCH_CODES:
        return ErrorMessage("mail.certificate_host_mismatch_hint")
    if verify_code in _VALIDITY_PERIOD_CODES:
        return ErrorMessage("mail.certificate_expired_hint")
    return ""
