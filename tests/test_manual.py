"""The manual's examples run, its reference is complete, and its links lead somewhere."""

import doctest
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import httpx
import polars as pl
import pytest
import typer

from dht4rec.cli.demo.command import _digest
from dht4rec.cli.main import build_app
from dht4rec.data import generate_shop, read_events
from dht4rec.service.api.fields import RowFields
from dht4rec.service.app import create_app
from dht4rec.service.monitoring.metrics import Metrics
from dht4rec.service.settings import Settings, load_settings
from tests.support.demo import running_demo

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]
PUBLIC_NAMES = {
    name: getattr(package, name)
    for package in map(import_module, ("dht4rec.model", "dht4rec.data", "dht4rec.training"))
    for name in package.__all__
    if not name.isupper()
}


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)


def commands(page, *beginnings):
    """A command goes on through indented lines."""
    found = re.findall(r"^\S.*(?:\n .*)*", "".join(examples(page, "sh")), re.MULTILINE)
    return [command for command in found if command.startswith(beginnings)]


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, shell=True, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def replies(page, url):
    """Run a page's curl commands against a service, and fail at an error status."""
    curls = [re.sub(r"(http://127.0.0.1|localhost):8000", url, curl) for curl in commands(page, "curl")]
    return [json.loads(run(f"{curl} --silent --fail-with-body", ROOT)) for curl in curls]


def shape(value):
    if isinstance(value, dict):
        return {name: shape(field) for name, field in value.items()}
    return [shape(entry) for entry in value[:1]] if isinstance(value, list) else type(value)


def ids(answer):
    return [item["item_id"] for item in answer["items"]]


@pytest.fixture(scope="module")
def trained_shop(tmp_path_factory):
    """The tutorial's folder once it has trained and imported, and what its commands printed."""
    folder = tmp_path_factory.mktemp("tutorial")
    *preparing, _ = commands("docs/tutorial.md", "python", "dht4rec")
    return folder, "".join(run(command, folder) for command in preparing)


@pytest.fixture
def shop(trained_shop, tmp_path):
    return shutil.copytree(trained_shop[0], tmp_path / "copy")


@contextmanager
def serving(folder):
    [command] = commands("docs/tutorial.md", "dht4rec serve")
    arguments = [sys.executable, "-m", "dht4rec.cli", *command.split()[1:], "--port", "0"]
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.PIPE, text=True) as service:
        try:
            yield re.search(r"http://[\d.:]+", service.stdout.readline())[0]
        finally:
            service.terminate()


@pytest.mark.timeout(600)
def test_the_tutorial_leads_from_an_export_to_an_experiment(trained_shop, shop):
    assert set(examples("docs/tutorial.md", "text")[0].splitlines()) <= set(trained_shop[1].splitlines())
    with serving(shop) as url:
        _, home, product, cart, _, listed, _, result = replies("docs/tutorial.md", url)
        deadline = time.monotonic() + 30
        while not any(arm["revenue"] for arm in result["arms"]) and time.monotonic() < deadline:
            time.sleep(0.1)
            result = httpx.get(f"{url}/experiments/home-1").json()

    assert [len(ids(row)) for row in home["rows"] + product["rows"] + [cart]] == [8, 4, 4, 4, 4, 3]
    assert home["rows"][1]["label"]
    shown, pinned = json.loads(examples("docs/tutorial.md", "json")[0]), home["rows"][0]["items"][1]
    assert shown == {name: pinned[name] for name in shown}
    assert all(item["attributes"]["price"] < 20 for item in cart["items"])
    [arm] = [arm for arm in result["arms"] if arm["name"] == listed["experiment"]["arm"]]
    assert (arm["users"], arm["clicks"], arm["conversions"], arm["revenue"]) == (1, 1, 1, 8.99)
    assert result["verdict"].startswith("No winner yet")


@pytest.mark.timeout(600)
def test_the_readmes_requests_work_on_the_demo(shop):
    # The demo would train the same model as the tutorial, so it is given that one.
    log = read_events(shop / "shop/generated-events.csv", items=shop / "shop/generated-items.csv")
    shutil.copytree(shop / "models", shop / "dht4rec-demo" / _digest(log) / "models")
    with running_demo(shop) as output:
        listed, posted, tree = replies("README.md", re.search(r"Open (http://[\d.:]+)", output)[1])
    assert "generated shop" in output and "Using the model" in output
    shown = json.loads(examples("README.md", "json")[0])
    assert shape(shown) == shape({name: listed["items"][0][name] for name in shown})
    assert posted == {"accepted": 1, "duplicates": 0}
    newest = tree["roots"][-1]
    while newest["children"]:
        newest = newest["children"][-1]
    assert newest["item_id"] == "sku-175"


@pytest.mark.timeout(600)
def test_the_guides_commands_work_on_the_tutorials_shop(shop):
    for command in commands("docs/guides/email.md", "dht4rec"):
        run(command, shop)
    assert pl.read_csv(shop / "email.csv").height == 1_500 * 5
    assert pl.read_csv(shop / "audience.csv").height == 500
    with serving(shop) as url:
        *_, front_page = replies("docs/guides/news.md", url)
        *_, boosted = replies("docs/guides/rows.md", url)
        *_, stopped = replies("docs/guides/experiments.md", url)
    assert [item for row in front_page["rows"] for item in ids(row)] == ["story-1"]
    assert ids(boosted)[1] == "sku-12"
    assert stopped["state"] == "stopped"


@pytest.fixture
def small_shop(tmp_path, monkeypatch):
    events, items = generate_shop(tmp_path, users=100, items=60)
    events.rename(tmp_path / "events.csv")
    items.rename(tmp_path / "items.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_readmes_python_example_runs(small_shop):
    exec(examples("README.md", "python")[0], names := {})
    assert (names["answer"].source, len(names["answer"].items)) == ("model", 10)


def test_the_example_of_the_python_reference_runs(models_folder, small_shop):
    (small_shop / "models").symlink_to(models_folder)
    exec(examples("docs/reference/python.md", "python")[0], names := {})
    assert [len(names[name].items) for name in ("answer", "known", "newcomer")] == [5, 3, 10]
    assert names["recommender"].item_count == 101


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_a_public_name_has_a_docstring_whose_example_runs(models_folder, small_shop, name):
    (small_shop / "models").symlink_to(models_folder)
    docstring = PUBLIC_NAMES[name].__doc__
    example = doctest.DocTestParser().get_doctest(docstring, {**PUBLIC_NAMES, "pl": pl}, name, None, None)
    assert example.examples
    assert not doctest.DocTestRunner(verbose=False).run(example).failed


def test_the_reference_names_every_command_and_flag():
    pages = [f"docs/reference/{name}.md" for name in ("cli", "data", "training", "evaluation", "settings")]
    named = set(re.findall(r"--[a-z-]+", "".join(map(text, [*pages, "docs/guides/email.md"]))))
    for name, command in typer.main.get_command(build_app()).commands.items():
        assert f"`{name} " in text("docs/reference/cli.md")
        options = [option for option in command.params if option.opts[0].startswith("--")]
        assert [
            option.opts for option in options if named.isdisjoint(option.opts + option.secondary_opts)
        ] == []


def test_the_reference_lists_every_setting_and_metric():
    settings = re.findall(r"^\| `DHT4REC_(\w+)`", text("docs/reference/settings.md"), re.MULTILINE)
    assert sorted(settings) == sorted(name.upper() for name in Settings.model_fields)
    metrics = re.findall(r"`(dht4rec_\w+)", text("docs/reference/http.md"))
    assert set(metrics) == set(re.findall(r"# TYPE (\w+)", Metrics().render().decode()))


def test_the_reference_lists_every_route_and_field_of_a_list():
    app = create_app(load_settings(model="models", allowed_origins="http://localhost"))
    routes = {
        (method.upper(), path) for path, methods in app.openapi()["paths"].items() for method in methods
    }
    listed = re.findall(r"`((?:[A-Z]+,? )+)(/\S*)`", text("docs/reference/http.md"))
    listed = {(method, path) for methods, path in listed for method in re.findall(r"\w+", methods)}
    assert {(method, re.sub(r"\{\w*id\}", "{id}", path)) for method, path in routes} <= listed
    assert set(RowFields.model_fields) <= set(re.findall(r"`(\w+)`", text("docs/reference/row-fields.md")))


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in links(page):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_index_lists_every_page():
    listed = {ROOT / "docs" / name for name, _ in links("docs/README.md")}
    assert set(ROOT.glob("docs/**/*.md")) - listed == {ROOT / "docs/README.md"}
