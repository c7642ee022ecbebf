from typing import TYPE_CHECKING, Any

from django.db import connection, models

from reviews.models import Conversation, Item, Project, Rater, Run

if TYPE_CHECKING:
    from grading.llm.calls import Spending


def database_time() -> float:
    """In Unix seconds. Workers on many machines share this clock, and no other."""
    sqlite, postgresql = "(julianday('now') - 2440587.5) * 86400", "extract(epoch from clock_timestamp())"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {sqlite if connection.vendor == 'sqlite' else postgresql}")
        return float(cursor.fetchone()[0])


class Job(models.Model):
    """Background work. This row, not any broker's message, is the truth about it."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        PAUSED = "paused"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE = (State.QUEUED, State.RUNNING)
    LEASE_SECONDS = 10.0
    # The kinds that decide as they go how much to do, so that their total is only what they have planned so far.
    OPEN_ENDED = ("settle", "improve")

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=10)
    title = models.CharField(max_length=300)
    # Its `JobSpec`.
    params = models.JSONField(default=dict)
    # The job that it started when it ended.
    following = models.OneToOneField("self", models.SET_NULL, null=True, related_name="+")
    grader = models.ForeignKey(Rater, models.CASCADE, null=True, related_name="jobs")
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    # What it is doing, why it stopped, or what came of it.
    message = models.TextField(blank=True)
    # Run by the command that started it, and by nothing else unless someone resumes it.
    is_attended = models.BooleanField(default=False)
    # Names of what it writes to. Jobs that share one take turns, so that nothing is paid for twice.
    locks: "models.JSONField[Any, list[str]]" = models.JSONField(default=list)
    # Each worker's lease: its id, and the Unix time at which that lapses, by the database's clock.
    workers: "models.JSONField[Any, dict[str, float]]" = models.JSONField(default=dict)
    # Its tasks are up to date. Not so after a time without workers, when another job may have done some.
    is_planned = models.BooleanField(default=False)
    concurrency = models.PositiveIntegerField(default=1)
    cap = models.FloatField(null=True)

    total = models.BigIntegerField(default=0)
    done = models.BigIntegerField(default=0)
    missing = models.BigIntegerField(default=0)
    calls = models.BigIntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    cached_tokens = models.BigIntegerField(default=0)
    # Those written to the provider's cache. Like the cached ones, they are among the input tokens.
    written_tokens = models.BigIntegerField(default=0, db_default=0)
    output_tokens = models.BigIntegerField(default=0)
    # In dollars; None if a model has no prices.
    cost = models.FloatField(null=True)
    # The model names that the server reported, which may be more exact than those asked for.
    reported_models: "models.JSONField[Any, list[str]]" = models.JSONField(default=list)
    # The exact requests and replies, kept only when a grader is being tried.
    exchanges = models.JSONField(default=list)
    seconds = models.FloatField(default=0)
    # Someone has had what it missed tried again, or has chosen to leave that.
    is_retried = models.BooleanField(default=False, db_default=False)
    is_left = models.BooleanField(default=False, db_default=False)
    created = models.DateTimeField(auto_now_add=True)

    @property
    def live_workers(self) -> list[str]:
        """A lease that ends later than any can was given before the clock was set back, and has lapsed too."""
        now = database_time() if self.workers else 0
        return sorted(worker for worker, until in self.workers.items() if now < until <= now + Job.LEASE_SECONDS + 1)

    @property
    def is_interrupted(self) -> bool:
        return self.is_attended and self.state == Job.State.RUNNING and not self.live_workers

    @property
    def is_moving(self) -> bool:
        return (self.state in Job.ACTIVE and not self.is_interrupted) or bool(self.live_workers)

    @property
    def handled(self) -> int:
        return self.done + self.missing

    @property
    def cap_left(self) -> float | None:
        return None if self.cap is None else max(self.cap - (self.cost or 0), 0)

    @property
    def seconds_left(self) -> float | None:
        if self.state != Job.State.RUNNING or self.kind in Job.OPEN_ENDED or not self.handled or not self.seconds:
            return None
        return max(self.total - self.handled, 0) * self.seconds / self.handled

    def may_change(self, run: Run) -> bool:
        """Whether it answers as this run, or grades it, alone or among all."""
        if "extent" in self.params:
            return self.params["extent"]["run"] in (None, run.pk) and not self.params["is_dry_run"]
        return bool(self.params.get("run_id") == run.pk)

    def charge(self, spending: "Spending") -> None:
        self.calls += spending.calls
        self.input_tokens += spending.input_tokens
        self.cached_tokens += spending.cached_tokens
        self.written_tokens += spending.written_tokens
        self.output_tokens += spending.output_tokens
        self.cost = None if self.cost is None else self.cost + spending.cost
        self.reported_models = sorted({*self.reported_models, *spending.models} - {""})[:20]

    def failure_counts(self) -> list[tuple[str, int]]:
        return list(self.failures.values_list("reason").annotate(n=models.Count("pk")).order_by("-n", "reason"))


class JobChunk(models.Model):
    """A share of a job, such as one response, that one worker holds at a time. Deleted when done."""

    # How many are made or deleted in one transaction.
    A_TURN = 10_000

    job = models.ForeignKey(Job, models.CASCADE, related_name="chunks", db_index=False)
    key = models.BigIntegerField()
    worker = models.CharField(max_length=16, db_default="")

    class Meta:
        indexes = [models.Index(fields=["job", "worker", "key"], name="claims")]


class Failure(models.Model):
    """Why a job left an item without a verdict, a conversation without a response, or a draft unwritten."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="failures")
    grader = models.ForeignKey(Rater, models.CASCADE, null=True, related_name="+")
    item = models.ForeignKey(Item, models.CASCADE, null=True, related_name="+")
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="+")
    draft = models.OneToOneField("Draft", models.CASCADE, null=True, related_name="failure")
    reason = models.CharField(max_length=60)
    detail = models.TextField()
