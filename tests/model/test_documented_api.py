import re
from pathlib import Path


def test_the_manuals_python_example_runs(models_folder, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/model-folder.md").read_text(encoding="utf-8")
    (tmp_path / "models").symlink_to(models_folder)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert [len(names[name].items) for name in ("answer", "known", "newcomer")] == [5, 3, 10]
    assert names["recommender"].item_count == 101
