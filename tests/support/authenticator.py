import base64
import hmac
import time


def code(key, later=0):
    """What an authenticator app shows now, or so many half minutes on."""
    digest = hmac.digest(base64.b32decode(key), (int(time.time()) // 30 + later).to_bytes(8), "sha1")
    number = int.from_bytes(digest[digest[-1] % 16 :][:4]) % 2**31
    return f"{number % 10**6:06}"
