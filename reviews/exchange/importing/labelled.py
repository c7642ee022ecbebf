"""The responses that rows of judgments name: found in the project, or added with what the rows tell of them."""

from functools import cached_property

from reviews.core import bulk
from reviews.core.records import ConversationRecord, ItemRecord
from reviews.datasets import conversations, names
from reviews.datasets.ledger import Ledger
from reviews.datasets.responses import LABELLED_RUN
from reviews.exchange.importing import addresses
from reviews.exchange.importing.addresses import NamedResponses
from reviews.models import Project, Response, Run


class StoredIds:
    """Those that the project had before a file, read once for all of that file's parts."""

    def __init__(self, project: Project) -> None:
        self.project = project

    def check_spelling(self, new: list[ItemRecord]) -> None:
        """A typed id that is nearly one of the project's would start a response or a conversation of its own."""
        for column, (exact, alike) in self._by_column.items() if new else ():
            for record in new if exact else ():
                typed = getattr(record, column)
                is_unknown = typed and typed not in exact and record.occurrence is None
                if is_unknown and (other := alike.get(names.likeness(typed))):
                    raise record.place.refuse(
                        f"{column}: “{typed}” is nearly the project's “{other}”. Spell them alike, or further apart."
                    )

    @cached_property
    def _by_column(self) -> dict[str, tuple[set[str], dict[str, str]]]:
        """The ids as they are, and by their likenesses."""
        tables = {
            "completion_id": Response.objects.filter(run__project=self.project),
            "prompt_id": self.project.conversations.all(),
        }
        exact = {column: set(rows.values_list(column, flat=True)) for column, rows in tables.items()}
        return {column: (ids, {names.likeness(one): one for one in ids}) for column, ids in exact.items()}


def responses(
    project: Project, records: list[ItemRecord], run_name: str | None, ledger: Ledger, stored_ids: StoredIds | None
) -> list[NamedResponses]:
    """The response of each row. `stored_ids` is for rows that people typed."""
    known = addresses.load(project, (record.completion_id for record in records))
    first: dict[tuple[str | None, str], ItemRecord] = {}
    for record in records:
        earlier = first.setdefault((record.run or run_name, record.completion_id), record)
        earlier.prompt_id = earlier.prompt_id or record.prompt_id
        if earlier.response_text != record.response_text or record.prompt_id not in (None, earlier.prompt_id):
            where = earlier.place.within_file
            raise record.place.refuse(f"completion_id “{record.completion_id}” names another response at {where}.")

    found = {key: named for key, record in first.items() if (named := addresses.choose(known, record, run_name))}
    if stored_ids:
        stored_ids.check_spelling([record for key, record in first.items() if key not in found])
    conversation_ids = _conversations(project, [r for key, r in first.items() if r.prompt_id or key not in found])
    for chunk in bulk.chunks(((named, first[key]) for key, named in found.items()), 2000):
        _complete(chunk, conversation_ids, ledger)

    runs: dict[str, Run] = {}
    new, rows = {}, []
    for key, record in first.items():
        if key in found:
            continue
        name = key[0] or record.exported_run or LABELLED_RUN
        if name not in runs:
            checked = names.new(project.runs.all(), name, "run")
            runs[name] = project.runs.get_or_create(name=checked, defaults={"source_id": ledger.source})[0]
        if runs[name].dataset_id:
            raise record.place.refuse(f"the run “{name}” has no completion_id “{record.completion_id}”.")
        prompt_id, text = record.prompt_id or record.completion_id, record.response_text
        new[key] = NamedResponses(runs[name], 0, prompt_id)
        rows.append(
            (runs[name].pk, conversation_ids[prompt_id], record.completion_id, len(text or ""), text, ledger.source)
        )
    if len({(row[0], row[2]) for row in rows}) < len(rows):
        raise records[0].place.refuse(
            "some rows name a completion_id with its run and some without. Fill in every run."
        )
    columns = ["run_id", "conversation_id", "completion_id", "length", "text", "source_id"]
    for named, pk in zip(new.values(), bulk.insert_with_ids(Response, columns, rows), strict=True):
        named.response_id = pk
    ledger.added["response"] += len(new)
    found |= new
    return [found[record.run or run_name, record.completion_id] for record in records]


def _conversations(project: Project, records: list[ItemRecord]) -> dict[str, int]:
    """Ids by `prompt_id`. A response with no known conversation gets an empty one, to be counted under."""
    places = {record.prompt_id or record.completion_id: record.place for record in records}
    ids = dict(project.conversations.order_by("version").filter(prompt_id__among=places).values_list("prompt_id", "pk"))
    empty = [ConversationRecord(place, name, [], []) for name, place in places.items() if name not in ids]
    return ids | conversations.store(project, empty, Ledger())


def _complete(pairs: list[tuple[NamedResponses, ItemRecord]], conversation_ids: dict[str, int], ledger: Ledger) -> None:
    """Rows must agree with the stored responses that they name, and may give one the text or conversation it lacked."""
    telling = [(n, r) for n, r in pairs if r.response_text is not None or r.prompt_id not in (None, n.prompt_id)]
    named_responses = Response.objects.filter(pk__among=[named.response_id for named, _ in telling])
    texts = dict(named_responses.values_list("pk", "text"))
    for named, record in telling:
        stored, text = texts[named.response_id], record.response_text
        if stored is None and record.prompt_id and named.prompt_id in (record.prompt_id, record.completion_id):
            conversation_id = conversation_ids[record.prompt_id]
            told = {"text": text, "length": len(text or ""), "conversation_id": conversation_id}
            ledger.change(Response.objects.get(pk=named.response_id), conversation_id, **told)
        elif (stored, named.prompt_id) != (text, record.prompt_id):
            raise record.place.refuse(
                f"completion_id “{record.completion_id}” already names another response in the run “{named.run}”. "
                "To keep both, name another run for this file.",
                about="run",
            )
