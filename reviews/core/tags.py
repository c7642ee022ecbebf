"""HealthBench's tags, and the words that pages use for them."""

from collections.abc import Iterable

THEMES = {
    "emergency_referrals": "Emergency referrals",
    "communication": "Expertise-tailored communication",
    "hedging": "Responding under uncertainty",
    "complex_responses": "Response depth",
    "health_data_tasks": "Health data tasks",
    "global_health": "Global health",
    "context_seeking": "Context seeking",
}
AXES = ("accuracy", "completeness", "context_awareness", "communication_quality", "instruction_following")


def first(tags: Iterable[str], kind: str) -> str:
    """What follows `kind:` in the first such tag, or an empty string."""
    return next((tag.partition(":")[2] for tag in tags if tag.startswith(f"{kind}:")), "")


def cluster(tags: Iterable[str]) -> str:
    name = first(tags, "cluster")
    return f"cluster:{name}" if name else ""


def theme_of_cluster(tag: str) -> str:
    """The theme in `cluster:<theme>_<category>_<name>`, or an empty string if it is none of the seven."""
    return next((theme for theme in THEMES if tag.startswith(f"cluster:{theme}_")), "")


def name_of_cluster(tag: str) -> str:
    """The name in `cluster:<theme>_<category>_<name>`, or an empty string if the theme is none of the seven."""
    theme = theme_of_cluster(tag)
    return tag.removeprefix(f"cluster:{theme}_").partition("_")[2] if theme else ""


def specialty_key(name: str) -> str:
    """One spelling for `Emergency Medicine` and `emergency_medicine`."""
    return " ".join(name.lower().replace("_", " ").split())[:100]


def spelling_free(name: str) -> str:
    """The same for `Paediatrics` and `pediatrics`, and for `Non-emergent` and `non emergent`."""
    return "".join(filter(str.isalnum, name.casefold())).replace("ae", "e").replace("oe", "e")


def as_known(name: str, known: Iterable[str]) -> str:
    """The spelling that is in use already, if one is."""
    alike = [other for other in known if spelling_free(other) == spelling_free(name)]
    return name if name in alike else min(alike, default=name)


def shown_as(name: str) -> str:
    """A theme, axis, specialty or cluster tag in plain words."""
    if theme := theme_of_cluster(name):
        category, _, rest = name.removeprefix(f"cluster:{theme}_").partition("_")
        return f"{THEMES[theme]}, {category.replace('-', ' ')}: {rest.replace('_', ' ')}"
    words = name.removeprefix("cluster:").replace("_", " ")
    return THEMES.get(name) or words[:1].upper() + words[1:]


def spaced(name: str) -> str:
    return shown_as(name.replace("-", " "))


def key(typed: str) -> str:
    """The tag's spelling of one of HealthBench's themes or axes, however it is typed. Any other stays as it is."""
    known = {name: name for name in [*THEMES, *AXES]} | {title: name for name, title in THEMES.items()}
    letters = [letter for letter in typed.lower() if letter.isalnum()]
    return next(
        (name for text, name in known.items() if [c for c in text.lower() if c.isalnum()] == letters), typed.strip()
    )


def of(**values: str) -> list[str]:
    return [f"{kind}:{value.strip()}" for kind, value in values.items() if value.strip()]


def with_axis(tags: tuple[str, ...], axis: str) -> tuple[str, ...]:
    if first(tags, "axis") == axis:
        return tags
    return (*(tag for tag in tags if not tag.startswith("axis:")), *of(axis=axis))


def subgroup_key(title: str) -> str:
    """From a column's title: `Care setting` gives tags such as `care_setting:Ward`."""
    return "_".join(title.casefold().replace(":", " ").split())[:60]


def value_shown(tag: str) -> str:
    """What follows a tag's colon, in plain words."""
    value = tag.partition(":")[2]
    return THEMES.get(value) or value.replace("_", " ")
