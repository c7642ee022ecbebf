"""The figures on public data, against those that the reference's own functions gave."""

import json
import re
from collections import Counter

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError

from grading.jobs import worker
from grading.models import Job
from reviews.models import Response
from tests.support.curation import fields_of


@pytest.fixture
def given(acceptance, command):
    """Import files of the acceptance data, with any options after them."""

    def run(*args):
        command("import_data", *(acceptance / arg if "/" in arg else arg for arg in args), "--project", "p")

    return run


@pytest.fixture
def expected(acceptance):
    return lambda name: json.loads((acceptance / name).read_text())


def flat(value, path=()):
    if not isinstance(value, dict):
        return {path: value}
    return {key: leaf for name, inner in value.items() for key, leaf in flat(inner, (*path, name)).items()}


def assert_same(found, wanted):
    """The same keys; figures to 1e-9, and those that rest on random draws within 15%."""
    found, wanted = flat(found), flat(wanted)
    assert found.keys() == wanted.keys()
    tolerances = {key: {"rel": 0.15} if key[-1].endswith("bootstrap_std") else {"abs": 1e-9} for key in wanted}
    wrong = {k: (found[k], v) for k, v in wanted.items() if found[k] != pytest.approx(v, **tolerances[k])}
    assert wrong == {}


@pytest.mark.parametrize(
    "imports",
    [
        [["healthbench/eval.jsonl", "healthbench/run_allresults.json"]],
        [
            ["healthbench/consensus.jsonl", "--dataset", "consensus"],
            ["healthbench/run_allresults.json"],
            ["healthbench/eval.jsonl"],
        ],
    ],
    ids=["alone", "beside-consensus-and-before-its-eval-file"],
)
def test_a_real_run_gets_the_references_scores(given, expected, figures, imports):
    for files in imports:
        given(*files)
    assert_same(figures("scores", "--format", "simple-evals"), expected("healthbench/expected-scores.json"))
    assert figures("scores")["score"] == pytest.approx(0.516205, abs=1e-6)


def test_real_physicians_labels_get_the_published_agreement(given, expected, figures):
    given("physician-labels/verdicts.jsonl", "physician-labels/meta_eval.jsonl")
    assert_same(figures("agreement", "--format", "simple-evals"), expected("physician-labels/expected-agreement.json"))
    summary = figures("agreement")
    assert (summary["items"], summary["labels"]) == (120, 250)
    assert (summary["grader_macro_f1"], summary["physician_macro_f1"]) == pytest.approx((0.696691, 0.7185), abs=1e-6)


def test_two_graders_and_four_samples_in_one_project_get_the_expected_figures(given, expected, figures):
    given("simulated/meta_eval.jsonl", "simulated/eval.jsonl", "simulated/four-samples_allresults.json")
    for grader, wanted in expected("simulated/expected-summary.json").items():
        given(f"simulated/verdicts-{grader}.jsonl", "--grader", grader)
        found = figures("agreement", "--grader", grader, "--format", "simple-evals")
        assert_same(found, expected(f"simulated/expected-agreement-{grader}.json"))
        summary = figures("agreement", "--grader", grader)
        summary["matched"] = {name: summary["matched"][name] for name in wanted["matched"]}
        assert_same({name: summary[name] for name in wanted}, wanted)

    wanted = expected("simulated/expected-scores.json")
    assert_same(figures("scores")["worst_at_k"], wanted.pop("worst_at_k"))
    assert_same(figures("scores", "--format", "simple-evals"), wanted)


@pytest.mark.parametrize("order", [1, -1])
def test_awkward_rows_get_the_expected_scores_in_either_order(given, expected, figures, order):
    for file in ["awkward/eval.jsonl", "awkward/run_allresults.json"][::order]:
        given(file)
    found = figures("scores", "--format", "simple-evals")
    found["metrics"] = {
        name: value for name, value in found["metrics"].items() if not re.search("bootstrap|^score:", name)
    }
    assert_same(found, expected("awkward/expected-scores.json"))


def test_pathologists_ratings_get_the_known_coefficients(given, figures):
    given("sheets/pathologists-long.csv")
    summary = figures("agreement")
    assert summary["labels"] == 826
    wanted = {
        "macro_f1": 0.755858,
        "raw_agreement": 0.757062,
        "fleiss_kappa": 0.511717,
        "krippendorff_alpha": 0.512308,
        "gwet_ac1": 0.516508,
    }
    found = {name: summary["measures"]["physicians"][name]["value"] for name in wanted}
    assert found == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(
    ("files", "kinds", "report"),
    [
        (["awkward/eval.jsonl", "awkward/run_allresults.json"], ["run"], "scores"),
        (["healthbench/eval.jsonl", "healthbench/run_allresults.json"], ["eval", "run"], "scores"),
        (
            ["physician-labels/meta_eval.jsonl", "physician-labels/verdicts.jsonl"],
            ["meta-eval", "verdicts"],
            "agreement",
        ),
        (["physician-labels/meta_eval.jsonl", "physician-labels/verdicts.jsonl"], ["verdicts", "labels"], "agreement"),
    ],
)
def test_exports_of_public_data_import_to_the_same_figures(given, command, figures, tmp_path, files, kinds, report):
    given(*files)
    for kind in kinds:
        command("export_data", "--project", "p", "--kind", kind, "--output", tmp_path / kind)
        command("import_data", tmp_path / kind, "--project", "copy")
    original = figures(report, "--format", "simple-evals")
    assert_same(figures(report, "--format", "simple-evals", project="copy"), original)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("chinese", "孩子发烧三天了怎么办"),
        ("japanese", "子供が三日間熱を出しています"),
        ("russian", "У ребёнка температура три дня"),
    ],
)
def test_excels_encodings(acceptance, command, name, text):
    command("import_data", acceptance / "misread" / f"{name}-excel.csv", "--project", "p")
    assert text in command("export_data", "--project", "p", "--kind", "eval")


def test_a_consensus_and_a_judge_are_not_taken_for_physicians(acceptance, command, figures):
    importing = "import_data", acceptance / "misread" / "consensus-column.csv", "--project", "p"
    with pytest.raises(CommandError, match=r"“Consensus” may be.*“GPT-4 judge” may be"):
        command(*importing)
    command(*importing, "--column", "Consensus=ignore", "--column", "GPT-4 judge=ignore")
    assert figures("agreement")["physician_macro_f1"] == pytest.approx(0.487179, abs=1e-6)


@pytest.fixture(params=["command", "page"])
def imported(request, given, acceptance, admin, project, settings, tmp_path):
    """Import one file either way, with the levels of its labels and any columns to leave out."""

    def by_command(name, scale="", ignored=()):
        given(name, f"--scale={scale}", *(f"--column={title}=ignore" for title in ignored))

    def by_page(name, scale="", ignored=()):
        settings.DATA_DIR, url, path = tmp_path, "/projects/p/import/", acceptance / name
        preview = admin.post(url, {"uploads": [SimpleUploadedFile(path.name, path.read_bytes())]})
        chosen = {"scale 0": scale} | {f"column 0 {title}": "ignore" for title in ignored}
        ticked = re.findall(r'name="sheet 0" value="([^"]*)" checked', preview.text)
        admin.post(url, fields_of(preview) | chosen | {"sheet 0": ticked, "import": ""})
        worker.work(project.jobs.get().pk)
        assert project.jobs.get().state == Job.State.DONE

    return by_command if request.param == "command" else by_page


def test_the_cardiology_study_gets_its_published_figures(imported, expected, figures, project):
    imported("studies/cardiology.xlsx", "1-5")
    assert project.imports.get().added["label"] == 2520
    published = expected("studies/expected-cardiology.json")
    for name, wanted in published.items():
        found = figures("agreement", "--criterion", name)["physicians"]
        for measure in "weighted_kappa", "alpha", "icc":
            assert found[measure] == pytest.approx(wanted[measure])
    for run in "ChatGPT", "Claude", "Gemini":
        scores = "scores", "--run", run, "--grader", "physicians"
        overall = figures(*scores)["criteria"]
        of_patients = figures(*scores, "--tag", "origin:Patient")["criteria"]
        for name, wanted in published.items():
            assert overall[name]["mean"] == pytest.approx(wanted["means"][run])
            assert of_patients[name]["mean"] == pytest.approx(wanted["means_by_origin"]["Patient"][run])


def test_k_qa_gets_its_agreement_without_its_majority_column(imported, figures):
    imported("studies/k-qa.csv", "Contradiction;Neutral;Entailment")
    summary = figures("agreement")
    assert (summary["items"], summary["labels"]) == (399, 1197)
    found = summary["physicians"]
    assert (found["weighted_kappa"], found["alpha"]) == pytest.approx((0.692207, 0.700423), abs=1e-6)


def test_gaps_gives_a_run_for_each_model_and_its_subgroups(imported, project):
    imported("studies/gaps.xlsx", ignored=["rubrics"])
    assert [run.responses.count() for run in project.runs.all()] == [92] * 3
    sizes = Counter(tag for conversation in project.conversations.all() for tag in conversation.tags)
    assert sorted(sizes.values()) == [7, 17, 29, 39]


@pytest.mark.parametrize(
    ("name", "question", "answer"),
    [("chat-log.csv", "How long does a cold last?", "About a week."), ("chat-log.jsonl", "My dose?", "5 mg")],
)
def test_a_chat_log_is_a_conversation_with_its_response(imported, name, question, answer):
    imported(f"misread/{name}")
    response = Response.objects.get()
    assert (response.conversation.messages, response.text) == ([{"role": "user", "content": question}], answer)


def test_a_tools_call_and_result_are_shown(imported, admin, project):
    imported("misread/tool-call.jsonl")
    page = admin.get(f"/projects/p/rubrics/{project.conversations.get().pk}/").text
    assert re.search(r"My dose\?.*\bchart\b.*warfarin 5 mg", page, re.DOTALL)
