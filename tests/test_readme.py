import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_example_shows_what_the_text_says():
    example = "\n".join(re.findall(r"```python\n(.*?)```", README, re.DOTALL))
    names = {}
    exec(example, names)
    plt.close("all")
    table = names["result"].table
    assert list(table.index[table["map"] == 0]) == ["species[Adelie]", "island[Dream]"]
    assert list(table.loc["sex[male]", ["lower", "upper"]]) == pytest.approx([300, 500], abs=20)
    assert names["result"].posterior.coef.all()


def test_it_links_to_every_page_and_to_nothing_missing():
    links = {ROOT / link for link in re.findall(r"\]\(([^)#]+)", README)}
    assert all(link.exists() for link in links)
    assert set((ROOT / "docs").glob("*.md")) - links == {ROOT / "docs" / "index.md"}
