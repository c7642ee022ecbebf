"""What a request gets when it asks for a host name that is not this site's."""

import logging

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest

from healthbench_web.middleware import View

logger = logging.getLogger(__name__)
UNKNOWN = (
    "This site does not answer to the name %r. If that is its address, whoever runs it must set HEALTHBENCH_URL to "
    "that address, with https:// in front, and restart it. A proxy must pass on the Host header."
)


def known_hosts_only(get_response: View) -> View:
    """In plain text, since the style sheet would be refused too. A stranger is not told the right name."""

    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            request.get_host()
        except DisallowedHost:
            name = request.headers.get("Host", "")[:100]
            logger.warning(UNKNOWN, name)
            headers = {"Content-Type": "text/plain; charset=utf-8", "X-Content-Type-Options": "nosniff"}
            return HttpResponseBadRequest(UNKNOWN % name, headers=headers)
        return get_response(request)

    return middleware
