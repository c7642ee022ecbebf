from django.urls import path

from grading import overview
from grading.authoring import red_team
from grading.authoring import views as authoring
from grading.engine import answer_views
from grading.engine import views as graders
from grading.jobs import import_views
from grading.jobs import views as jobs
from grading.reports import study_views
from grading.reports.agreement import frozen, replacing
from grading.reports.agreement import views as agreement
from grading.reports.curation import datasets, work_list
from grading.reports.runs import board_views as board
from grading.reports.runs import experiment_views as experiments
from grading.reports.runs import views as runs

urlpatterns = [
    path("", overview.overview, name="project"),
    path("import/", import_views.import_page, name="data"),
    path("jobs/<int:job_id>/", jobs.job_page, name="job"),
    path("jobs/<int:job_id>/steer/", jobs.steer, name="steer-job"),
    path("graders/", graders.grader_list, name="graders"),
    path("graders/new/", graders.new_grader, name="new-grader"),
    path("graders/panel/", graders.new_panel, name="new-panel"),
    path("graders/baseline/", graders.fit_baseline, name="fit-baseline"),
    path("graders/<int:grader_id>/", graders.grader_page, name="grader"),
    path("graders/<int:grader_id>/try/", graders.try_grader, name="try-grader"),
    path("studies/<int:study_id>/", study_views.study_page, name="study"),
    path("agreement/", agreement.summary_page, name="agreement"),
    path("agreement/items/", agreement.item_list, name="agreement-items"),
    path("agreement/physicians/", agreement.physicians_page, name="agreement-physicians"),
    path("agreement/graders/", agreement.graders_page, name="agreement-graders"),
    path("agreement/blind-spots/", agreement.blind_spots_page, name="blind-spots"),
    path("agreement/replace/", replacing.replace_page, name="replace-grader"),
    path("agreement/frozen/", frozen.frozen_list, name="frozen-reports"),
    path("agreement/frozen/<int:report_id>/", frozen.frozen_page, name="frozen-report"),
    path("runs/", board.ranking_page, name="runs"),
    path("runs/breakdown/", board.breakdown_page, name="breakdown"),
    path("runs/charts/", board.charts_page, name="charts"),
    path("runs/hard/", board.hard_page, name="hard"),
    path("runs/compare/", board.compare_page, name="compare"),
    path("runs/compare/changes/", board.changes_page, name="changes"),
    path("runs/compare/<int:conversation_id>/", board.side_by_side_page, name="side-by-side"),
    path("runs/baselines/", experiments.baselines_page, name="baselines"),
    path("runs/robustness/", experiments.robustness_page, name="robustness"),
    path("runs/new/", answer_views.answer_page, name="answer"),
    path("runs/<int:run_id>/", runs.run_page, name="run"),
    path("runs/<int:run_id>/corrected/", runs.corrected_page, name="corrected"),
    path("runs/<int:run_id>/failures/", runs.failures_page, name="failures"),
    path("runs/<int:run_id>/details/", runs.details_page, name="run-details"),
    path("rubrics/datasets/<int:dataset_id>/", datasets.dataset_page, name="dataset"),
    path("rubrics/datasets/<int:dataset_id>/carry/<int:run_id>/", datasets.carry_run, name="carry"),
    path("rubrics/work/", work_list.work_list_page, name="work-list"),
    path("rubrics/rewrites/", work_list.rewrites_page, name="rewrites"),
    path("rubrics/rewrites/<int:rewrite_id>/ask/", work_list.ask_about_rewrite, name="ask-about-rewrite"),
    path("rubrics/authoring/", authoring.authoring_page, name="authoring"),
    path("review/contribute/", authoring.contribute, name="contribute"),
    path("review/contribute/red-team/", red_team.chat_page, name="red-team"),
    path("review/tasks/<int:task_id>/help/", authoring.help_with_rubric, name="rubric-help"),
]
