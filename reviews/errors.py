from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin


class Refusal(Exception):
    """A request that cannot be met. The message says what happened, where, and what to do next."""


class RefusalMiddleware(MiddlewareMixin):
    """Show a refusal that no form has caught as a page of its own."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, Refusal):
            return render(request, "refusal.html", {"message": str(exception)}, status=400)
        return None
