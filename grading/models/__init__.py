from grading.models.graders import Grader, RemoteBatch
from grading.models.jobs import Failure, Job, Task

__all__ = ["Failure", "Grader", "Job", "RemoteBatch", "Task"]
