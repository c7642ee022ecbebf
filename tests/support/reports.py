"""Every report of a project, by its pages."""

import re

PAGES = [
    *("agreement/?", "agreement/?criteria=all&by=run&", "agreement/physicians/?", "agreement/graders/?"),
    *("agreement/blind-spots/?", "runs/?", "runs/breakdown/?", "runs/charts/?", "runs/compare/?", "runs/baselines/?"),
    "runs/robustness/?",
]


def every_report(get, slug):
    """`get` gives the text at a path. Ids differ between projects, so a page with one is known by its place."""
    start = f"/projects/{slug}/"

    def ids(page, pattern):
        return sorted(set(map(int, re.findall(pattern, get(start + page)))))

    runs = ids("runs/", r"/runs/(\d+)/")
    pages = [*PAGES, *(f"runs/{pk}/{tab}?" for pk in runs for tab in ("", "corrected/"))]
    pages += [f"agreement/?study={pk}&" for pk in ids("agreement/", r'<option value="(\d+)"')]
    pages += [f"trials/{pk}/report/?" for pk in ids("trials/", r"/trials/(\d+)/")]
    pages += [f"rubrics/datasets/{pk}/?" for pk in ids("rubrics/", r"/datasets/(\d+)/")]
    reports = [(re.sub(r"\d+", "N", page), get(f"{start}{page}format=csv")) for page in pages]
    assert all(text.removeprefix("\ufeff").startswith("table,") for _, text in reports)
    return reports
