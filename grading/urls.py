from django.urls import path

from grading import overview
from grading.engine import views as graders
from grading.jobs import views as jobs
from grading.reports import agreement_views, run_views, study_views

urlpatterns = [
    path("", overview.overview, name="project"),
    path("import/", jobs.import_page, name="data"),
    path("jobs/<int:job_id>/", jobs.job_page, name="job"),
    path("jobs/<int:job_id>/steer/", jobs.steer, name="steer-job"),
    path("graders/", graders.grader_list, name="graders"),
    path("graders/new/", graders.new_grader, name="new-grader"),
    path("graders/panel/", graders.new_panel, name="new-panel"),
    path("graders/baseline/", graders.fit_baseline, name="fit-baseline"),
    path("graders/<int:grader_id>/", graders.grader_page, name="grader"),
    path("graders/<int:grader_id>/try/", graders.try_grader, name="try-grader"),
    path("studies/<int:study_id>/", study_views.study_page, name="study"),
    path("agreement/", agreement_views.summary, name="agreement"),
    path("agreement/items/", agreement_views.item_list, name="agreement-items"),
    path("runs/", run_views.leaderboard_page, name="runs"),
    path("runs/<int:run_id>/", run_views.run_page, name="run"),
]
