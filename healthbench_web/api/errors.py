"""The errors of the API, as its OpenAPI document lists them."""

from typing import Any

from ninja import Field, NinjaAPI, Schema

MEANINGS = {
    400: "Refused; `detail` says why and what to do, and names the field that would mend it.",
    401: "No token, or one that has ended.",
    403: "It needs an admin's token.",
    404: "No such job or import in this project.",
    408: "The request stopped arriving, and nothing was kept. Send it again.",
    413: "The request is too large; `detail` gives the limit.",
    422: "A field is missing, unknown or out of range; `detail` lists them.",
    502: "The server's process ended before it replied, so this may not have been saved. Try again.",
    503: "The database or the disk failed. Try again.",
    507: "The server's disk has no room. Ask whoever runs the site to free some.",
}
ON_EVERY_ROUTE = (401, 502, 503, 507)
ON_EVERY_POST = (408, 413)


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
        """With the errors of a request's body, and with meanings where Ninja would give HTTP's names."""
        document = super().get_openapi_schema(**options)
        for operations in document["paths"].values():
            for method, operation in operations.items():
                replies = operation["responses"]
                if method == "post":
                    replies |= dict.fromkeys(ON_EVERY_POST, replies[401])
                for status in replies.keys() & MEANINGS.keys():
                    replies[status] = replies[status] | {"description": MEANINGS[status]}
                operation["responses"] = dict(sorted(replies.items()))
        return document
