"""Figures of categories, and names in other scripts."""

import unicodedata
import warnings

import matplotlib as mpl
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from homes import homes
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

import bayesreg as br
from bayesreg import plots
from bayesreg._util.text import width
from bayesreg.plots import fonts, style

X, y = homes()
X = X.rename(columns={"area": "면적"})


@pytest.fixture
def bundled_fonts_only(monkeypatch):
    bundled = [font for font in fontManager.ttflist if font.fname.startswith(mpl.get_data_path())]
    monkeypatch.setattr(fontManager, "ttflist", bundled)
    caches = fonts._candidates, fonts._family_with, fontManager._findfont_cached
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


@pytest.fixture
def korean_font(bundled_fonts_only, tmp_path):
    """A font of four blank syllables, so that the test does not depend on what is installed."""
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "blank"])
    builder.setupCharacterMap(dict.fromkeys(map(ord, "면적서울"), "blank"))
    builder.setupGlyf({name: TTGlyphPen(None).glyph() for name in (".notdef", "blank")})
    builder.setupHorizontalMetrics(dict.fromkeys((".notdef", "blank"), (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Syllables", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(tmp_path / "syllables.ttf")
    fontManager.addfont(tmp_path / "syllables.ttf")


def drawn_text(ax):
    with warnings.catch_warnings(action="error"):
        ax.figure.canvas.draw()
    return " ".join(text.get_text() for text in ax.findobj(Text))


FIGURES = {
    "comparison": lambda: br.Model(X, y, br.Gaussian()).compare(method="gibbs", seed=0).plot(),
    "path": lambda: br.Model(X, y, br.Gaussian()).path().plot(),
    "plane": lambda: plots.geometry(br.Model(X[["면적", "garden"]], y, br.Gaussian(mean={"garden": 0.1}))),
    "surface": lambda: plots.loss_surface(br.Model(X[["면적", "garden"]], y, br.Gaussian())),
    "predictive": lambda: plots.predictive(br.Model(X, y, br.Gaussian()).exact(), X["면적"], X),
}


@pytest.mark.parametrize("figure", FIGURES)
def test_a_font_that_has_the_glyphs_is_found(figure, korean_font):
    before = list(mpl.rcParams["font.family"])
    assert "면적" in drawn_text(FIGURES[figure]())
    assert mpl.rcParams["font.family"] == before


def test_without_a_font_names_are_spelt_out_quietly(bundled_fonts_only):
    assert r"\uba74\uc801" in drawn_text(FIGURES["path"]())


def test_a_wide_name_is_cut_by_its_width(korean_font):
    assert width(style.plain_text("서울" * 10)) <= style.LONGEST_NAME


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_wide_names_line_up_in_a_table(form):
    named = X.rename(columns=lambda name: unicodedata.normalize(form, name))
    table = repr(br.Model(named, y, br.Gaussian()).exact()).splitlines()[-7:]
    # A Hangul syllable takes two cells of a terminal, and three bytes.
    assert len({(len(line) + len(line.encode())) / 2 for line in table}) == 1


def test_an_axis_says_when_levels_share_a_scale():
    assert "pooled" in br.Model(X, y, br.Gaussian()).path().plot().get_ylabel()
    assert "pooled" not in br.Model(X.drop(columns="region"), y, br.Gaussian()).path().plot().get_ylabel()


def test_the_plane_refuses_a_held_coefficient():
    with pytest.raises(ValueError, match=r"'garden\[yes\]' is held"):
        plots.geometry(br.Model(X[["면적", "garden"]], y, br.Gaussian(factors={"garden": np.inf})))


def test_predictions_for_an_unseen_level_warn_once():
    result = br.Model(X, y, br.Gaussian()).compare(method="gibbs", seed=0)
    with pytest.warns(UserWarning, match="west") as caught:
        ax = plots.predictive(result, X["면적"], X.assign(region="west"))
    assert len(caught) == 1
    assert "Sampled curves" not in ax.get_legend_handles_labels()[1]


def test_a_formula_of_one_input_needs_only_x():
    table = X.assign(price=y).rename(columns={"면적": "area"})
    fit = br.Model.from_formula("price ~ poly(area, 2)", table, br.Gaussian()).map()
    x = np.linspace(-1, 1, 5)
    (curve,) = plots.predictive(fit, x).lines
    assert np.allclose(curve.get_ydata(), fit.predict(table[:5].assign(area=x)))


def test_a_prior_is_drawn_without_its_held_coefficients_but_not_by_name():
    assert len(br.Laplace(1, factors=[1, np.inf]).plot().lines) == len(br.Laplace(1).plot().lines)
    with pytest.raises(ValueError, match="by name"):
        br.Laplace(1, factors={"area": 2}).plot()
