"""The manual's examples run, and its links lead somewhere."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from dht4rec.data import generate_shop
from tests.support.demo import running_demo

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def shape(value):
    if isinstance(value, dict):
        return {name: shape(field) for name, field in value.items()}
    return [shape(entry) for entry in value[:1]] if isinstance(value, list) else type(value)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_readmes_requests_work_on_the_demo(tmp_path):
    lines = "".join(examples("README.md", "sh")).replace("\\\n", "").splitlines()
    with running_demo(tmp_path) as output:
        url = re.search(r"Open (http://[\d.:]+)", output)[1]
        curls = [line.replace("http://127.0.0.1:8000", url) for line in lines if line.startswith("curl")]
        listed, posted, tree = (json.loads(subprocess.check_output(curl, shell=True)) for curl in curls)
    assert "generated shop" in output
    assert shape(listed) == shape(json.loads(examples("README.md", "json")[0]))
    assert posted == {"accepted": 1, "duplicates": 0}
    newest = tree["roots"][-1]
    while newest["children"]:
        newest = newest["children"][-1]
    assert newest["item_id"] == "sku-175"


def test_the_readmes_python_example_runs(tmp_path, monkeypatch):
    generate_shop(tmp_path, users=100, items=60)[0].rename(tmp_path / "events.csv")
    monkeypatch.chdir(tmp_path)
    exec(examples("README.md", "python")[0], names := {})
    assert (names["answer"].source, len(names["answer"].items)) == ("model", 10)


def test_the_python_example_for_model_folders_runs(models_folder, tmp_path, monkeypatch):
    (tmp_path / "models").symlink_to(models_folder)
    monkeypatch.chdir(tmp_path)
    exec(examples("docs/model-folder.md", "python")[0], names := {})
    assert [len(names[name].items) for name in ("answer", "known", "newcomer")] == [5, 3, 10]
    assert names["recommender"].item_count == 101


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
