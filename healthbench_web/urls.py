from django.urls import include, path

urlpatterns = [
    path("accounts/", include("healthbench_web.accounts.urls")),
    path("", include("reviews.urls")),
    path("projects/<slug:slug>/", include("grading.urls")),
]
