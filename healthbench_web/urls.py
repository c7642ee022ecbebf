from django.urls import include, path
from django.views.generic import TemplateView

from grading.api.routes import api
from healthbench_web.health import health

urlpatterns = [
    path("health/", health),
    path("api/v1/", TemplateView.as_view(template_name="api/docs.html")),
    path("api/v1/", api.urls),
    path("accounts/", include("healthbench_web.accounts.urls")),
    path("", include("reviews.urls")),
    path("", include("grading.trials.urls")),
    path("projects/<slug:slug>/", include("grading.urls")),
]
