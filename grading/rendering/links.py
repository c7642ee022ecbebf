from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlencode

from django.urls import reverse

from reviews.models import Dataset, Project, Rater


def query(**values: object) -> str:
    given = {
        name: value.exact if isinstance(value, Rater | Dataset) else value for name, value in values.items() if value
    }
    return urlencode(given, doseq=True)


@dataclass(frozen=True)
class Address:
    """Written out only when it is shown, since that loads every view, which a command has no other use for."""

    slug: str
    page: str
    args: tuple[int, ...]
    query: str

    def __str__(self) -> str:
        return f"{path(self.slug, self.page, *self.args)}?{self.query}".removesuffix("?")


# An empty one is no link.
Url = Address | str


def to(project: Project, page: str, *args: int, **values: object) -> Address:
    return Address(project.slug, page, args, query(**values) if values else "")


@lru_cache(maxsize=4096)
def path(slug: str, page: str, *args: object) -> str:
    return reverse(page, args=[slug, *args])
