"""Keeping the credentials in URLs out of messages and results."""

import hashlib
import os
import re

# A password may hold slashes, as cloud keys do, but "host:80/a@2x.png" is a port and a file name.
_USER = re.compile(r"(\w*://)([^/\s]*@|[^/\s:@]+:(?!\d+/|:)(?:(?!://)[^\s@])*@)")
# In these, what stands before "@" is a container, a bucket or a file's name, and not a user.
_NO_USERS = re.compile(r"(abfss?|wasbs?|az|adl|oci|memory|zip|tar)://[^:]*$")
_PARAMETER = re.compile(r"(?<=[?&])([\w.-]+)=([^&\s'\"]*?)(?=[&\s'\"]|[:,] |$)")
_SECRET = re.compile(
    r"token|secret|passw|pwd|credential|signature|jwt|hmac|authoriz|authent|session"
    r"|(api|access|private|subscription|auth|pass)[-_.]?(key|code)"
    r"|(^|[-_.])(sig|auth|pass|policy)($|[-_.])",
    re.IGNORECASE,
)
# These name the image on some servers, and hold a secret on others.
_PERHAPS_SECRET = re.compile(r"key(s|id)?($|[-_.])|^code$|(sig|auth|pass)$", re.IGNORECASE)


def redact(text: str) -> str:
    """Remove users, passwords, signatures and tokens from every URL, and keep what names a file."""
    if "://" not in text:
        return text
    text = _USER.sub(lambda login: login[0] if _NO_USERS.match(login[0]) else login[1], text)
    return _PARAMETER.sub(_masked, text)


def _masked(parameter: re.Match[str]) -> str:
    key, value = parameter.groups()
    if _SECRET.search(key):
        return f"{key}=***"
    if _PERHAPS_SECRET.search(key) and not value.startswith("***"):  # a digest keeps images apart
        return f"{key}=***{hashlib.sha256(os.fsencode(value)).hexdigest()[:12]}"
    return parameter[0]


def logins(url: str) -> list[str]:
    """Return each "user:password@" in a URL."""
    return [login for _, login in _USER.findall(url)]
