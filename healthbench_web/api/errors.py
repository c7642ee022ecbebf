"""The errors of the API, as its OpenAPI document lists them."""

from typing import Any

from ninja import Field, NinjaAPI, Schema

MEANINGS = {
    400: "Refused; `detail` says why and what to do, and names the field that would mend it.",
    401: "No token, or one that has ended.",
    403: "It needs an admin's token.",
    404: "No such job or import in this project.",
    422: "A field is missing, unknown or out of range; `detail` lists them.",
    503: "The database or the disk failed. Try again.",
}
ON_EVERY_ROUTE = (401, 503)


class Error(Schema):
    detail: str


class BadField(Schema):
    loc: list[str | int] = Field(description="Where it is, ending with its name.")
    msg: str
    type: str


class BadFields(Schema):
    detail: list[BadField]


def or_errors(success: Any, *statuses: int, status: int = 200) -> dict[int, Any]:
    """A route's replies: `success` under `status`, its own errors, and those of every route."""
    errors = sorted({*statuses, *ON_EVERY_ROUTE})
    return {status: success} | {error: BadFields if error == 422 else Error for error in errors}


class ExplainedAPI(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> Any:
        """Ninja would describe each error by its HTTP name alone."""
        document = super().get_openapi_schema(**options)
        for operations in document["paths"].values():
            for operation in operations.values():
                for status in operation["responses"].keys() & MEANINGS.keys():
                    operation["responses"][status]["description"] = MEANINGS[status]
        return document
