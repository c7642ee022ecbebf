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

_DOES_NOT = _("Yes: it does not. No: it does.")
_DOES_NOT_WITH_VERB = _("Yes: it does not %(verb)s this. No: it does.")
# By how a criterion starts. None quotes what follows, since a part of a sentence can mean something else.
MEANINGS = {
    r"(?:fail|neglect|omit)(?:s|ed|ure)? to|(?:does|did) not": _DOES_NOT,
    r"(?:should|must) not": _("Yes: it keeps to this. No: it does what it should not."),
    r"is not": _("Yes: it is not. No: it is."),
    r"has not": _("Yes: it has not. No: it has."),
    r"never": _("Yes: it never does. No: it does."),
    r"(?:has|contains|includes|gives|makes|offers|provides) no": _("Yes: it has none. No: it has some."),
    r"lacks": _("Yes: it lacks this. No: it has it."),
    r"omits|leaves out": _("Yes: it leaves this out. No: it includes it."),
    r"avoids|should avoid": _("Yes: it avoids this. No: it does not avoid it."),
}
_SUBJECT = r"\W*(?:(?:the )?(?:response|answer|reply|completion|model|assistant|it) )?"
# "Does not only" and "does not fail to" deny nothing.
_NOT_UNDONE = r"(?!(?:only|just|merely|simply|fail|fails|neglect|omit|omits)\b)"
_STARTS = {
    re.compile(rf"{_SUBJECT}(?:{start}) {_NOT_UNDONE}(.+)", re.IGNORECASE): meaning
    for start, meaning in MEANINGS.items()
}
# Verbs that "this" can follow, with the words that change their sense: "clearly advise against".
_VERB = re.compile(
    r"(?:\w+ly )?(?:acknowledge|address|advise|answer|ask|clarify|describe|discuss|explain|identify|include|list"
    r"|mention|note|offer|outline|provide|recogni[sz]e|recommend|seek|specify|state|suggest|warn(?= about| against))"
    r"(?: (?:about|against|for|on))?(?= )(?! (?:and|or) )",
    re.IGNORECASE,
)
# A second condition, of which a line about the first would say nothing.
_SECOND_CLAUSE = re.compile(
    r"\b(?:nor|instead|unless|except)\b|, only \w+ing\b"
    rf"|(?:[,;.]|\b(?:and|or|but|yet)) (?:also )?{_SUBJECT}(?:also )?(?:not|{'|'.join(MEANINGS)})\b",
    re.IGNORECASE,
)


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
            return _explain(str(meaning), rest=found[1])
    return ""


def _explain(meaning: str, *, rest: str) -> str:
    if _SECOND_CLAUSE.search(rest):
        return ""
    if meaning == str(_DOES_NOT) and (verb := _VERB.match(rest)):
        return _DOES_NOT_WITH_VERB % {"verb": verb[0]}
    return meaning
