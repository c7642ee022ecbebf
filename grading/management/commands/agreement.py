from typing import Any

from django.core.management import CommandParser

from grading.reports import formats
from grading.reports.agreement import paper_table, summary
from grading.reports.agreement.question import BREAKDOWNS, Question
from grading.reports.labelled import FACETS, Scope
from reviews import names
from reviews.management.base import ProjectCommand


class Command(ProjectCommand):
    help = "Say whether a grader agrees with physicians as well as they agree with each other."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--grader", metavar="NAME")
        add("--format", choices=["table", *formats.CONTENT_TYPES, "simple-evals"], default="table")
        add("--criteria", choices=["consensus", "all"], help="default: consensus")
        add("--by", choices=BREAKDOWNS, default="theme", help="what to break the figures down by")
        add("--study", metavar="NAME", help="only this study's labels, or `imported`")
        for name, title in FACETS.items():
            add(f"--{name}", metavar="VALUE", help=f"filter by {title.lower()}")

    def handle(self, *args: Any, **options: Any) -> None:
        project = names.project(options["project"])
        available = names.graders_with_verdicts(project)
        grader = names.grader(project, options["grader"], available) if options["grader"] or available else None
        scope = Scope.of(options)
        if options["format"] == "simple-evals":
            text = formats.as_json(paper_table.simple_evals(project, grader, scope))
        else:
            document = Question(project, grader, scope, options["by"]).report(summary.build)
            text = formats.render(document, options["format"], project)
        self.stdout.write(text, ending="")
