"""The places that know a run, a grader or a dataset by its name, and so must follow a renaming."""

from urllib.parse import parse_qsl, urlencode

from grading.models import Draft, Drafter
from reviews.models import Project, Variant

# The parameters of a saved report's address that can hold the name of each.
PARAMETERS = {"run": ("run",), "grader": ("grader", "with"), "dataset": ("dataset",)}
PLAN_KEYS = {"run": ("run", "against"), "grader": ("grader",), "dataset": ("dataset",)}


def follow(project: Project, what: str, old: str, new: str) -> None:
    def renamed(value: str) -> str:
        name, at, version = value.partition("@")
        return f"{new}{at}{version}" if name == old else value

    for study in project.studies.filter(plan__has_key=what):
        study.plan |= {key: renamed(study.plan[key]) for key in PLAN_KEYS[what] if key in study.plan}
        study.save(update_fields=["plan"])
    for pk, query in project.frozen_reports.values_list("pk", "query"):
        pairs = [(key, renamed(value) if key in PARAMETERS[what] else value) for key, value in parse_qsl(query)]
        project.frozen_reports.filter(pk=pk).update(query=urlencode(pairs))
    if what == "dataset":
        _follow_dataset(project, old, new)


def _follow_dataset(project: Project, old: str, new: str) -> None:
    Variant.objects.filter(conversation__project=project, dataset=old).update(dataset=new)
    Drafter.objects.filter(project=project, dataset=old).update(dataset=new)
    for rows in project.tasks.all(), Draft.objects.filter(job__project=project):
        for row in rows.filter(params__dataset=old):
            row.params["dataset"] = new
            row.save(update_fields=["params"])
