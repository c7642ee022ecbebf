"""Addresses that look mistyped. An invitation to one would reach nobody, or sign a stranger in."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from reviews.models import Project

COMMON_DOMAINS = {
    *("gmail.com", "googlemail.com", "outlook.com", "hotmail.com", "live.com", "icloud.com", "yahoo.com", "ymail.com"),
    *("aol.com", "mail.com", "email.com", "gmx.com", "gmx.de", "gmx.net", "proton.me", "protonmail.com", "nhs.net"),
}
SLIPS_OF_ENDINGS = {"con": "com", "cmo": "com", "ocm": "com", "comm": "com", "ogr": "org", "eud": "edu", "nte": "net"}
# As difflib measures likeness. Two swapped letters in “gmail.com” give 0.89, and in “jsmith” 0.83.
LIKE_DOMAIN, LIKE_MAILBOX = 0.88, 0.83


def likely_meant(project: Project, emails: Sequence[str]) -> dict[str, str]:
    """For each address that is new to the project and nearly a member's, or nearly at a domain in use."""
    known = set(project.members.filter(is_active=True).values_list("user__email", flat=True))
    mailboxes = defaultdict(list)
    for email in sorted(known):
        mailbox, _, domain = email.rpartition("@")
        mailboxes[domain].append(mailbox)
    pasted = Counter(email.rpartition("@")[2] for email in emails)
    meant = {}
    for email in emails:
        mailbox, _, domain = email.rpartition("@")
        if email in known:
            continue
        if domain in mailboxes:
            mailbox = _like_mailbox(mailbox, mailboxes[domain])
        elif domain not in COMMON_DOMAINS:
            commoner = [other for other, count in pasted.items() if count > pasted[domain]]
            domain = _like_domain(domain, {*mailboxes, *commoner, *COMMON_DOMAINS})
        if f"{mailbox}@{domain}" != email:
            meant[email] = f"{mailbox}@{domain}"
    return meant


def _like_domain(domain: str, others: Collection[str]) -> str:
    name, dot, ending = domain.rpartition(".")
    mended = name + dot + SLIPS_OF_ENDINGS.get(ending, ending)
    return next(iter(get_close_matches(domain, others, 1, LIKE_DOMAIN)), mended)


def _like_mailbox(mailbox: str, others: Collection[str]) -> str:
    """Namesakes are told apart by numbers, so a difference in those is no slip."""
    close = get_close_matches(mailbox, others, 1, LIKE_MAILBOX)
    return close[0] if close and re.sub(r"\d", "", close[0]) != re.sub(r"\d", "", mailbox) else mailbox
