"""What the lines of a project's file must look like. It comes from outside, so every value is checked."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, FiniteFloat, TypeAdapter

from grading.moving import tables
from reviews.exchange.files import fields

Count = Annotated[int, Field(ge=0, lt=2**31)]


class Listed(BaseModel):
    name: str
    columns: list[str]
    rows: Count


class Header(BaseModel):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    margin: Annotated[float, Field(ge=0, le=0.5)]
    is_demo: bool
    grader: Count | None
    tables: list[Listed]


Turns = Annotated[fields.Messages, AfterValidator(fields.plain)] | Annotated[list[Any], Field(max_length=0)]


PLAIN: dict[str, Any] = {
    "BooleanField": bool,
    "FloatField": FiniteFloat,
    "PositiveSmallIntegerField": Annotated[int, Field(ge=0, lt=2**15)],
    "PositiveIntegerField": Count,
    "BigIntegerField": Annotated[int, Field(ge=0, lt=2**63)],
    "DateTimeField": AwareDatetime,
    "DateField": date,
    "TextField": str,
}
# Any other JSON column holds an object.
JSON: dict[str, Any] = {
    **dict.fromkeys(tables.OF_MESSAGES, Turns),
    **dict.fromkeys(["tags", "specialties", "languages", "applied", "filters", "reported_models"], list[str]),
    **dict.fromkeys(["corrected", "undated", "appropriate"], list[str]),
    **dict.fromkeys(["item_ids", "tuning_items", "test_items"], list[Count]),
    "added": dict[str, Count],
    "outputs": dict[str, str],
}


def of_rows(columns: list[Any], counts: dict[type[Any], int]) -> TypeAdapter[Any]:
    """`counts` has the number of rows of each model, past which nothing may refer."""
    kinds = tuple(_kind(column, counts) | None if column.null else _kind(column, counts) for column in columns)
    return TypeAdapter(tuple[kinds], config=ConfigDict(strict=True))  # type: ignore[valid-type]


def _kind(column: Any, counts: dict[type[Any], int]) -> Any:
    if column.is_relation:
        return Annotated[int, Field(ge=0, lt=counts[tables.owner_of_ids(column.related_model)])]
    if column.choices:
        empty = [""] if column.blank or column.db_default == "" else []
        return Literal[tuple({*(value for value, _ in column.choices), *empty})]
    if column.get_internal_type() == "JSONField":
        return JSON.get(column.name, dict[str, Any])
    return PLAIN.get(column.get_internal_type()) or Annotated[str, Field(max_length=column.max_length)]
