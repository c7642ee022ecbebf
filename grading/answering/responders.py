from typing import Any

from django.db import transaction

from grading.llm import config, servers
from grading.llm.config import ModelConfig
from grading.models import Responder
from reviews.core.errors import UserError
from reviews.datasets import names
from reviews.models import Dataset, Project, Run


class ResponderConfig(ModelConfig):
    system_prompt: str = ""


@transaction.atomic
def define(dataset: Dataset, name: str, settings: dict[str, Any], *, by_operator: bool = False) -> Run:
    """A new run, or the existing one of this name if these are its settings: a run is one system's."""
    dataset.project.bump_revision()
    run = dataset.project.runs.filter(name=name.strip()).first()
    names.check_listed(dataset.project.runs.all(), name.strip(), "run")
    names.check_listed(dataset.project.datasets.all(), dataset.name, "dataset")
    earlier = Responder.objects.filter(run=run).first() if run else None
    if run and not earlier:
        raise UserError(f"The run “{run}” was not answered here, so it cannot be continued. Name another.")
    merged = (earlier.config if earlier else {}) | settings
    if "model" not in merged:
        raise UserError("Say which model answers.", about="model")
    url = servers.normal(merged.get("base_url") or servers.default())
    built = config.build(ResponderConfig, merged | {"base_url": url})
    by_operator = by_operator or bool(earlier and earlier.by_operator)
    servers.check(url, by_operator=by_operator)
    if run and run.dataset != dataset:
        raise UserError(f"The run “{run}” answers the dataset “{run.dataset}”. Name another.", about="run")
    run = run or dataset.project.runs.create(name=names.new(dataset.project.runs.all(), name, "run"), dataset=dataset)
    if earlier and run.responses.exists():
        before = ResponderConfig.model_validate(earlier.config)
        if changed := [key for key, value in built if key != "timeout" and value != getattr(before, key)]:
            raise UserError(
                f"The run “{run}” was answered with another {changed[0].replace('_', ' ')}. Name a new run."
            )
    Responder.objects.update_or_create(run=run, defaults={"config": built.model_dump(), "by_operator": by_operator})
    Run.objects.filter(pk=run.pk, family="").update(family=built.family)
    return dataset.project.runs.get(pk=run.pk)


def last_asked(project: Project, name: str) -> dict[str, Any]:
    """With the last job's samples and limit, so that a retry asks for what is missing and for no more."""
    earlier = Responder.objects.filter(run__project=project, run__name=name).first()
    if earlier is None or earlier.run.dataset is None:
        return {}
    job = project.jobs.filter(kind="respond", params__run_id=earlier.run_id).order_by("pk").last()
    extent = {key: job.params[key] for key in ("samples", "limit")} if job else {}
    return {**earlier.config, **extent, "name": name, "dataset": earlier.run.dataset.exact}
