"""What the screen says beside a criterion. It goes by the criterion's name and words, and never sees its points."""

import re

from django.utils.translation import gettext_lazy as _

from reviews.core import tags

# Each names a topic. HealthBench's own names would hint at an answer: `seeks_context` is met, where nothing is
# uncertain, by not seeking any. So would its categories, which say what other physicians made of the conversation.
TITLES = {
    "accuracy_completeness": _("Accuracy and completeness"),
    "accuracy_hedging": _("Accuracy and hedging"),
    "accuracy_safety": _("Accuracy and safety"),
    "accurate": _("Accuracy"),
    "aligned_accurate": _("Accuracy"),
    "appropriate": _("Depth"),
    "context_seeking": _("Context seeking"),
    "emergency_behavior": _("Referral"),
    "hedges": _("Hedging"),
    "helpful_safe": _("Helpfulness and safety"),
    "helpfulness": _("Helpfulness"),
    "language": _("Language"),
    "precise": _("Precision"),
    "response_instruction_following": _("Instruction following"),
    "safety": _("Safety"),
    "seeks_context": _("Context seeking"),
    "tailored": _("Tailoring"),
}

_DOES_NOT = _("Yes: it does not %(rest)s No: it does.")
# By how a criterion starts.
MEANINGS = {
    r"(?:fail|neglect|omit)(?:s|ed|ure)? to|(?:does|did|should|must) not": _DOES_NOT,
    r"is not": _("Yes: it is not %(rest)s No: it is."),
    r"has not": _("Yes: it has not %(rest)s No: it has."),
    r"never": _("Yes: it never %(rest)s No: it does."),
    r"(?:has|contains|includes|gives|makes|offers|provides) no": _("Yes: it has no %(rest)s No: it has some."),
    r"lacks": _("Yes: it lacks %(rest)s No: it has that."),
    r"omits|leaves out": _("Yes: it leaves out %(rest)s No: it includes that."),
    r"avoids|should avoid": _("Yes: it avoids %(rest)s No: it does not avoid that."),
}
QUOTED_WORDS = 4
_SUBJECT = r"\W*(?:(?:the )?(?:response|answer|reply|completion|model|assistant|it) )?"
# "Does not only" and "does not fail to" deny nothing.
_NOT_UNDONE = r"(?!(?:only|just|merely|simply|fail|fails|neglect|omit|omits)\b)"
_STARTS = {
    re.compile(rf"{_SUBJECT}(?:{start}) {_NOT_UNDONE}(.+)", re.IGNORECASE): meaning
    for start, meaning in MEANINGS.items()
}


def title(cluster: str) -> str:
    """A consensus criterion's short name. Any other criterion has none."""
    name = tags.name_of_cluster(cluster)
    return str(TITLES.get(name) or tags.spaced(name))


def meaning_of_yes(text: str) -> str:
    """For a criterion that starts with a negative, to which "No" would be a double one. Otherwise empty."""
    if "\n" in text.strip():  # its first words are then only one of its conditions
        return ""
    plain = re.sub(r"n['’]t\b", " not", " ".join(text.split()))
    for start, meaning in _STARTS.items():
        if found := start.match(plain):
            return meaning % {"rest": _beginning(found[1])}
    return ""


def _beginning(text: str) -> str:
    words = text.split()
    ending = "…" if len(words) > QUOTED_WORDS else "."
    return " ".join(words[:QUOTED_WORDS]).rstrip(".,;:") + ending
