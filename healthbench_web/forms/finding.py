from grading.models import Job
from grading.reports import search
from healthbench_web.forms.filters import Choice, FilterForm, Search
from healthbench_web.routing import ProjectRequest

STATES = {
    "moving": Job.ACTIVE,
    "stopped": [Job.State.PAUSED, Job.State.FAILED],
    "done": [Job.State.DONE],
    "cancelled": [Job.State.CANCELLED],
}


class ProjectSearch(FilterForm):
    q = Search("Words or an ID")
    kind = Choice("In")
    runs = Choice("Responses of")

    def __init__(self, request: ProjectRequest) -> None:
        super().__init__(request.GET, request.project)
        groups = search.groups_for(request.member)
        self.offer("kind", {"": "Everything"} | {key: group.title for key, group in groups.items()})
        newest, total = len(search.newest_runs(request.project)), request.project.runs.listed().count()
        # In words, the runs whose responses are searched unless all are asked for. Empty if they are all.
        self.newest_runs = f"the newest {newest:,} of {total:,} runs" if newest < total else ""
        if self.newest_runs:
            self.offer("runs", {"": self.newest_runs.capitalize(), "all": "All runs (slower)"})
        else:
            self.fields["runs"] = Choice()


class JobFilters(FilterForm):
    q = Search()
    state = Choice(
        "State",
        {"": "Any", "moving": "Waiting or running", "stopped": "Stopped", "done": "Done", "cancelled": "Cancelled"},
    )
