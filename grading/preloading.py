"""Libraries that take longer to import than a report takes to work out.

The code that uses them imports them late, so that commands start quickly. A server imports those that its site has a
use for before it forks, so that no reader waits for them and its processes share the memory.
"""

from importlib import import_module

from grading.trials.models import Trial
from reviews.models import Study

FOR_STUDIES = ("scipy.special",)
FOR_TRIALS = ("statsmodels.discrete.discrete_model", "statsmodels.stats.multitest", "statsmodels.stats.proportion")


def import_libraries() -> None:
    for model, names in (Study, FOR_STUDIES), (Trial, FOR_TRIALS):
        if model.objects.exists():
            for name in names:
                import_module(name)
