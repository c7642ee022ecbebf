from typing import Any

from django.core.management import CommandParser

from grading.rendering import formats
from grading.reports.agreement import breakdown, paper_table, summary
from healthbench_web.forms.agreement import AgreementFilters
from healthbench_web.management.base import ProjectCommand, fail_under
from reviews.datasets import names


class Command(ProjectCommand):
    help = "Say whether a grader agrees with physicians as well as they agree with each other."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--format", choices=["table", *formats.CONTENT_TYPES, "simple-evals"], default="table")
        add(
            "--fail-under",
            type=float,
            metavar="F1",
            help="exit with 3 if the grader's macro F1, or weighted kappa, is lower",
        )
        for name, text in AgreementFilters.described().items():
            fixed = getattr(AgreementFilters.base_fields[name], "options", None)
            add(
                f"--{name}",
                metavar="VALUE",
                type=breakdown.named if name == "by" else str,
                choices=fixed or None,
                help=text,
            )

    def handle(self, *args: Any, **options: Any) -> None:
        project = names.project(options["project"])
        query = AgreementFilters.asked_by_script(options, project)
        if options["format"] == "simple-evals":
            result = paper_table.simple_evals(project, query.grader, query.filters_in_force)
            text, gated = formats.as_json(result), ("macro F1", result["score"])
        else:
            document = query.report(summary.build)
            text, data = formats.render(document, options["format"], project), document.data
            is_on_scales = "grader_weighted_kappa" in data
            gated = (
                ("weighted kappa", data["grader_weighted_kappa"])
                if is_on_scales
                else ("macro F1", data["grader_macro_f1"])
            )
        self.stdout.write_file(text)
        fail_under(f"The grader's {gated[0]}", gated[1], options["fail_under"])
