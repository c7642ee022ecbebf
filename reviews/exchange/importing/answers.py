"""A file of questions and answers: it gives its conversations a place in a dataset, and its criteria one too."""

from collections import defaultdict
from collections.abc import Iterator

from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.core.records import ChecklistRecord, ItemRecord, RubricLine, RubricRecord
from reviews.datasets import checklists, rubrics
from reviews.datasets.ledger import Ledger
from reviews.exchange.files.answers import textless_id
from reviews.exchange.files.contents import Contents
from reviews.exchange.importing import addresses, new_criteria
from reviews.models import Dataset, Project, Response, Rubric, RubricItem


def drop_restated_questions(project: Project, file: Contents) -> None:
    """Beside its id, a file may give only the last thing that was asked in a longer conversation."""
    stored = project.conversations.filter(prompt_id__among=file.conversations).values_list("prompt_id", "messages")
    for prompt_id, messages in stored.iterator(2000):
        record = file.conversations[prompt_id]
        if messages and [one["content"].strip() for one in record.messages] == [messages[-1]["content"].strip()]:
            record.messages = []


def is_about_stored(project: Project, file: Contents, run_name: str | None) -> bool:
    """Whether its rows only judge responses that the project has, and leave it to their ids to say in which run."""
    ids = {record.completion_id for record in file.responses}
    if run_name or not file.items or any(record.run for record in file.responses):
        return False
    stored = Response.objects.filter(run__project=project, completion_id__among=ids)
    return ids == set(stored.values_list("completion_id", flat=True))


def only_run(project: Project, file: Contents) -> str | None:
    """For rows that name a response by its conversation alone."""
    if not file.responses or any(record.text is not None or record.run for record in file.responses):
        return None
    answering = project.runs.listed().filter(responses__conversation__prompt_id__among=file.conversations)
    found = sorted(set(answering.values_list("name", flat=True)))
    if len(found) > 1:
        raise UserError(f"{file.name} does not say whose responses it judges: {', '.join(found)}.", about="run")
    return found[0] if found else None


def find_textless(project: Project, file: Contents) -> None:
    """A row that names a response by its run and conversation means the one that the run has, if it has one."""
    wanted = {
        (one.run, one.prompt_id): one for one in file.responses if one.completion_id == textless_id(one.prompt_id)
    }
    runs = project.runs.filter(name__in={run for run, _ in wanted})
    stored = Response.objects.filter(
        run__in=runs, conversation__prompt_id__among={prompt_id for _, prompt_id in wanted}
    )
    found: dict[tuple[str | None, str | None], str] = {}
    for run, prompt_id, completion_id in stored.values_list("run__name", "conversation__prompt_id", "completion_id"):
        if record := wanted.get((run, prompt_id)):
            if found.setdefault((run, prompt_id), completion_id) != completion_id:
                raise record.place.refuse(
                    f"the run “{run}” has several responses to “{prompt_id}”. Say which, by its text or its ID."
                )
            record.completion_id = completion_id
    for item in file.items.to_change() if found else ():
        if item.completion_id == textless_id(item.prompt_id or ""):
            item.completion_id = found.get((item.run, item.prompt_id), item.completion_id)


def bring_criteria(dataset: Dataset, file: Contents) -> None:
    """Those that the dataset lacks join its checklist or, if they are one conversation's, its rubric."""
    entries = dataset.entries.filter(conversation__prompt_id__among=file.conversations)
    digests = dict(entries.values_list("conversation__prompt_id", "rubric__digest"))
    known = {addresses.wording(text) for line in checklists.lines_of(dataset) for text in (line.criterion, line.name)}
    in_rubrics = RubricItem.objects.filter(rubric__in=entries.values("rubric"))
    own = (
        {
            (prompt_id, addresses.wording(text))
            for prompt_id, text in in_rubrics.values_list("rubric__conversation__prompt_id", "criterion__text")
        }
        if file.items
        else set()
    )
    spellings: dict[str, str] = {}

    def lacking() -> Iterator[tuple[str, ItemRecord]]:
        """Each row that names such a criterion, after that criterion's first spelling."""
        for record in file.items:
            wording = addresses.wording(record.criterion)
            if wording not in known and (record.prompt_id, wording) not in own:
                yield spellings.setdefault(wording, record.criterion), record

    uses, unshared = new_criteria.uses(lacking()), {}
    conversations = new_criteria.count_conversations(file) if uses else 0
    for text, use in uses.items():
        line = new_criteria.as_line(file, text, use, conversations)
        if line.name:
            file.add(ChecklistRecord(use.first.place, checklists.with_harm_guessed(line)))
        else:
            unshared[text] = line
    lines: dict[str, dict[str, RubricLine]] = defaultdict(dict)
    for text, record in lacking() if unshared else ():
        if text in unshared:
            line = unshared[text]._replace(points=record.points, tags=record.tags)
            lines[record.prompt_id or ""].setdefault(text, line)
    position = {text: number for number, text in enumerate(unshared)}
    for prompt_id, conversation in file.conversations.items():
        if digests.get(prompt_id, rubrics.EMPTY) == rubrics.EMPTY:
            in_order = sorted(lines[prompt_id].values(), key=lambda line: position[line.criterion])
            file.add(RubricRecord(conversation.place, prompt_id, tuple(in_order)))


def mark_patient_data(project: Project, file: Contents, ledger: Ledger, *, has_none: bool) -> str:
    """Before its responses are stored. The mark is a conversation's, but what is said of a file holds only for that."""
    named = project.conversations.filter(prompt_id__among=file.conversations)
    marked = named.filter(may_hold_patient_data=True)
    own = {(one.prompt_id, one.completion_id) for one in file.responses if one.text is not None}
    with_text = Response.objects.filter(conversation__in=named).exclude(text=None)
    stored = set(with_text.values_list("conversation__prompt_id", "completion_id"))
    if has_none:
        given = {prompt_id for prompt_id, one in file.conversations.items() if one.messages}
        vouched = given - {prompt_id for prompt_id, _ in stored - own}
        ledger.change_all(marked.filter(prompt_id__among=vouched), "pk", may_hold_patient_data=False)
    else:
        # Answers to a benchmark's own conversations are no log.
        with_rubrics = Rubric.objects.filter(conversation__in=named).exclude(digest=rubrics.EMPTY)
        answered = named.filter(prompt_id__among={prompt_id for prompt_id, _ in own - stored})
        unmarked = answered.filter(may_hold_patient_data=False).exclude(pk__in=with_rubrics.values("conversation"))
        ledger.change_all(unmarked, "pk", may_hold_patient_data=True)
    if not (count := marked.count()):
        return ""
    return (
        f" {counted(count, 'conversation')} may hold patient data{', from an earlier import' * has_none}. "
        "Those go only to model servers that are approved for that."
    )


def subgroups(file: Contents) -> str:
    """Most are guesses, which the command line would not otherwise show."""
    keys = dict.fromkeys(tag.partition(":")[0] for one in file.conversations.values() for tag in one.tags)
    return f" Subgroups: {', '.join(keys)[:500]}." if keys else ""


def uneven_sheets(file: Contents) -> str:
    """One id spelled two ways on two sheets makes two conversations, which nothing else would show."""
    named = defaultdict(set)
    for record in file.items:
        named[record.place.sheet].add(record.prompt_id)
    in_all = set.intersection(*named.values()) if named else set()
    if len(named) < 2 or not (rest := sorted(set(file.conversations) - in_all)):
        return ""
    return (
        f" {counted(len(rest), 'conversation is,conversations are')} on only some of its sheets, such as “{rest[0]}”."
    )


def check_have_texts(project: Project, file: Contents) -> None:
    """A response with its text needs its conversation's."""
    lacking = {
        one.prompt_id: one
        for one in file.responses
        if one.text is not None and not file.conversations[one.prompt_id].messages
    }
    stored = project.conversations.filter(prompt_id__among=lacking).values_list("prompt_id", flat=True)
    if unknown := next(iter(sorted(lacking.keys() - set(stored), key=lambda name: lacking[name].place)), None):
        raise lacking[unknown].place.refuse(
            f"the conversation “{unknown}” is not in the project, and the file does not give it."
        )
