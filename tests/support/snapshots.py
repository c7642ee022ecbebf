"""All that a project exports or stores, to compare before and after."""

from django.apps import apps
from django.db import connection, transaction

from grading import exports
from reviews.core.errors import UserError
from reviews.models import Project


def every_export(slug="p"):
    """Each file's bytes, or why it is refused."""
    project, found = Project.objects.get(slug=slug), {}
    wanted = [(kind, {}) for kind in exports.KINDS]
    wanted += [("eval", {"dataset": one.exact}) for one in project.datasets.all()]
    wanted += [("run", {"run": one.name}) for one in project.runs.scored()]
    wanted += [("verdicts", {"grader": one.exact}) for one in project.raters.graders()]
    with transaction.atomic():
        for kind, choice in wanted:
            try:
                found[kind, *choice.values()] = b"".join(exports.export(project, kind, **choice).chunks)
            except UserError as error:
                found[kind, *choice.values()] = str(error)
        transaction.set_rollback(True)
    return found


def without_project(found):
    """The project's file also has what people did, such as the flags that they raised."""
    return {key: content for key, content in found.items() if key != ("project",)}


def tables_with(text):
    connection.check_constraints()
    models = apps.get_models(include_auto_created=True)
    return [model.__name__ for model in models if text.casefold() in str(list(model.objects.values_list())).casefold()]
