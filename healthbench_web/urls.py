from django.urls import include, path

urlpatterns = [
    path("accounts/", include("healthbench_web.accounts.urls")),
    path("", include("reviews.urls")),
    path("", include("grading.trials.urls")),
    path("projects/<slug:slug>/", include("grading.urls")),
]
