import time

from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value


def code(key, later=0):
    """What an authenticator app shows now, or so many half minutes on."""
    return format_hotp_value(hotp_value(key, int(time.time()) // 30 + later))
