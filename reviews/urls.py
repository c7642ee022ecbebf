from django.urls import include, path

from reviews.pages import exports, people, projects, responses, rubrics
from reviews.studies import views as studies
from reviews.workspace import views as workspace

in_project = [
    path("settings/", projects.project_settings, name="settings"),
    path("members/", people.member_list, name="members"),
    path("members/<int:member_id>/", people.member_page, name="member"),
    path("export/", exports.export, name="export"),
    path("rubrics/", rubrics.conversation_list, name="rubrics"),
    path("rubrics/<int:conversation_id>/", rubrics.conversation_page, name="conversation"),
    path("responses/<int:response_id>/", responses.response_page, name="response"),
    path("review/", workspace.review, name="review"),
    path("review/next/", workspace.next_case, name="review-next"),
    path("review/sync/", workspace.sync, name="review-sync"),
    path("review/submitted/", workspace.submissions, name="submissions"),
    path("review/submitted/<int:assignment_id>/", workspace.reopen, name="reopen"),
    path("review/instructions/<int:study_id>/", workspace.read_instructions, name="read-instructions"),
    path("studies/", studies.study_list, name="studies"),
    path("studies/new/", studies.new_study, name="new-study"),
    path("studies/<int:study_id>/open/", studies.set_open, name="set-study-open"),
    path("studies/<int:study_id>/admit/", studies.admit, name="admit"),
    path("studies/<int:study_id>/hours.csv", studies.hours, name="hours"),
    path("adjudication/", studies.disputes, name="adjudication"),
    path("flags/", studies.flags, name="flags"),
]

urlpatterns = [path("", projects.home, name="home"), path("projects/<slug:slug>/", include(in_project))]
