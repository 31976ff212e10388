import re
from pathlib import Path

import matplotlib.pyplot as plt

import bayesreg as br

PAGE = (Path(__file__).parents[1] / "docs" / "checking.md").read_text(encoding="utf-8")


def test_the_page_shows_what_its_text_says():
    names = {}
    exec("\n".join(re.findall(r"```\{code-cell\} python\n(.*?)```", PAGE, re.DOTALL)), names)
    plt.close("all")
    ranks = names["ranks"]
    close = ranks.index[ranks["difference"] >= -2 * ranks["error"]]
    assert set(close) == {"all, Gaussian", "all, Laplace"}


def test_the_penguins_come_whole_with_their_text_and_gaps():
    penguins = br.datasets.penguins()
    assert penguins.shape == (344, 8)
    assert len(penguins.dropna()) == 333
    assert penguins["species"].value_counts().to_dict() == {"Adelie": 152, "Gentoo": 124, "Chinstrap": 68}
