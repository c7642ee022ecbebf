"""What an agreement report says in words. It says no more than its figures show."""

from grading.stats import bootstrap, matched
from grading.stats.matched import Matched
from reviews.display import counted, interval, signed


def conclusion(grader: str, result: Matched, margin: float) -> str:
    bounds, them = result.difference.interval, f"these {result.physician_count} physicians"
    if not result.items:
        return f"It cannot be said yet how {grader} compares: no item has both its verdict and two physicians' labels."
    if result.conclusion == "matches" and bounds:
        lower = ", though measurably lower" if bounds[1] < 0 else ""
        return (
            f"The grader {grader} matches the physicians: its agreement with {them} is no more than "
            f"{margin:g} below their agreement with each other{lower}."
        )
    if result.conclusion == "below":
        return (
            f"The grader {grader} falls short: its agreement with {them} is more than {margin:g} below "
            "their agreement with each other."
        )
    return f"It is unclear whether the grader {grader} agrees with {them} as well as they agree with each other."


def why_unclear(result: Matched, margin: float) -> str:
    if result.is_too_small:
        cause = (
            f"A conclusion needs {matched.MIN_CONVERSATIONS} conversations and {matched.MIN_LABELS_PER_CLASS} "
            f"labels of each kind. There are {counted(result.conversations, 'conversation')}, with "
            f"{result.met_labels:,} “met” and {result.unmet_labels:,} “not met” labels."
        )
    else:
        cause = f"The interval of the difference includes {signed(-margin)}."
    if result.more_labels:
        return f"{cause} About {float(f'{result.more_labels:.2g}'):,.0f} more labels like these would settle it."
    return (
        cause
        if result.is_too_small
        else f"{cause} The difference is so near it that no practical number of labels would settle it."
    )


def methods(grader: str, result: Matched, margin: float, criteria: str, collection: str) -> str:
    return (
        f"We compared the model grader {grader} with {counted(result.physician_count, 'physician')} on "
        f"{counted(result.items, 'item')} (one criterion on one response) from "
        f"{counted(result.conversations, 'conversation')}, covering {criteria}. Each item had a verdict and labels by "
        f"at least two physicians, {result.met_labels + result.unmet_labels:,} labels in all. {collection} "
        "Agreement was the macro F1 (the mean F1 of “met” and “not met”) over all ordered pairs of different "
        "physicians on an item, with no majority vote; the grader's was taken over the same pairs, with the first "
        "physician's label replaced by its verdict. "
        f"{bootstrap.METHOD} The grader was taken to match the physicians if the interval of the difference lay "
        f"wholly above {signed(-margin)}. The difference was {signed(result.difference.value)} (95% interval: "
        f"{interval(result.difference.interval)}). The interval covers other conversations, not other physicians."
    )
