"""The names that our own exports give to what they hold."""

from typing import Annotated, Any

from pydantic import Field

from reviews.core.records import Place
from reviews.exchange.files import fields
from reviews.exchange.files.fields import Name

VERSIONED = r"^[^@]+@[1-9]\d{0,5}$"
KEYS = "exported_dataset", "exported_run", "exported_grader", "exported_penalty"


class ExportedNames(fields.Row):
    dataset: Annotated[Name, Field(pattern=VERSIONED)] | None = Field(None, validation_alias="exported_dataset")
    run: Name | None = Field(None, validation_alias="exported_run")
    grader: Annotated[Name, Field(pattern=VERSIONED)] | None = Field(None, validation_alias="exported_grader")
    # The length penalty that was chosen for the dataset.
    penalty: Annotated[float, Field(ge=0, le=1)] | None = Field(None, validation_alias="exported_penalty")


def names_in(row: dict[str, Any], place: Place) -> ExportedNames:
    return fields.parse(ExportedNames, {key: row[key] for key in KEYS if key in row}, place)
