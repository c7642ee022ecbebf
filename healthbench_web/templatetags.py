"""Template filters and tags, available in every template."""

from typing import TYPE_CHECKING

from django import template
from django.utils.html import format_html

from grading.rendering import links
from reviews.core import display, languages, markdown, scales, tags
from reviews.datasets import images
from reviews.models import Membership, Outcome, Run
from reviews.people import access

if TYPE_CHECKING:
    from grading.rendering.document import Table
    from healthbench_web.navigation import Navigation

register = template.Library()
register.filter("markdown", markdown.render)
register.filter("direction", markdown.direction)
register.filter("data_url", images.data_url)
register.filter("shown_as", tags.shown_as)
register.filter("language", languages.shown_as)
for _name in display.FILTERS:
    register.filter(_name, getattr(display, _name))


@register.simple_tag(takes_context=True)
def here(context: template.RequestContext, name: str, *args: object) -> str:
    """The URL of a page of the current project."""
    return links.path(context["request"].project.slug, name, *args)


@register.simple_tag(takes_context=True)
def navigation(context: template.RequestContext) -> "Navigation | None":
    """None outside a project."""
    from healthbench_web.navigation import Navigation  # a command that writes an HTML file has no use for it

    request = context.get("request")
    return Navigation(request) if request and hasattr(request, "member") else None


@register.simple_tag(takes_context=True)
def subtab(context: template.RequestContext, name: str, label: str, *args: int, **query: int) -> str:
    """A link to another view of the same thing, which keeps the reader's choices."""
    request = context["request"]
    url = links.to(request.project, name, *args, **context["menu"].carried(), **query)
    is_current = request.resolver_match.url_name == name
    return format_html('<a href="{}" aria-current="page">{}</a>' if is_current else '<a href="{}">{}</a>', url, label)


@register.inclusion_tag("reports/table.html")
def table(shown: "Table") -> dict[str, object]:
    """A sortable table on a page that is no report."""
    from grading.rendering import html

    return {"table": html.ShownTable(shown, is_linked=True)}


@register.filter
def may(member: Membership, right: str) -> bool:
    return access.allows(member, access.Right[right.upper()])


@register.filter
def keeps(member: Membership, kind: str) -> bool:
    """Whether they may rename, archive and delete things of this kind."""
    from healthbench_web.routing import RIGHTS

    return access.allows(member, RIGHTS[f"manage-{kind}"])


@register.filter
def outcome(value: int, scale: str) -> str:
    return Outcome.shown(value, scales.parse(scale))


@register.filter
def has_checklist(run: Run) -> bool:
    from reviews.datasets import checklists

    return checklists.lines_for(run).exists()
