import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
import families
from bayesreg.command import main
from bayesreg.priors.base import FAMILIES
from problems import named, regression


@pytest.fixture
def table(tmp_path):
    X, y = regression()
    named(X).assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    return str(tmp_path / "data.csv")


def test_with_no_arguments_the_map_has_zeros_and_the_draws_have_none(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "bayesreg"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "Exactly zero: 2 of 10 coefficients in the MAP, 0 of 40,000 in the draws" in done.stdout
    assert "standardised" in done.stdout
    assert "by pymc" in done.stdout
    assert [line for line in done.stderr.splitlines() if "compiling for this machine" not in line] == []


def test_options_reach_the_model(table, tmp_path, capsys):
    options = ["--prior", "gaussian", "--alpha", "3", "--beta", "2", "--seed", "5", "--method", "gibbs"]
    assert main([table, "--target", "y", "--drop", "f1", "--plot", str(tmp_path / "out.png"), *options]) == 0
    X, y = regression()
    model = br.Model(named(X).drop(columns="f1"), y, br.Gaussian(3), 2, standardize=True)
    assert repr(model.compare(method="gibbs", seed=5)) in (out := capsys.readouterr().out)
    assert out.splitlines()[-2:] == ["", f"Saved the figure to {tmp_path / 'out.png'}"]
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--target"),
        (["--target", "z\x1b[2J"], "f0"),
        (["--target", "y", "--alpha", "-1"], "alpha"),
        (["--target", "y", "--prior", "cauchy"], "laplace"),
        (["--target", "y", "--prior", "l"], "could be laplace or lasso or lq"),
        (["--target", "y", "--prior", "lq:big"], "needs a number for q"),
        (["--target", "y", "--prior", "lq:-1"], "q must be"),
        (["--target", "y", "--prior", "ridge:2"], "takes no value"),
        (["--target", "y", "--prior", "ridge", "cauchy"], "'cauchy' is not a prior"),
        (["--target", "y", "--prior", "lq:1,5"], "decimal comma"),
        (["--target", "y", "--plot", "out.docx"], "png"),
        (["--target", "y", "--plot", "out.pgf"], "png"),
        (["--target", "y", "--sep", "§"], "ASCII"),
        (["--target", "y", "--alpha", "1e300", "--beta", "1e-300"], "alpha/beta"),
        (["--target", "y", "--drop", "nothing"], "nothing"),
        (["--target", "y", "--encoding", "klingon"], "klingon"),
    ],
)
def test_an_error_is_one_line(table, arguments, cause, capsys):
    assert main([table, *arguments]) == 2
    out, error = capsys.readouterr()
    assert (out, error.count("\n"), error.count("\x1b")) == ("", 1, 0)
    assert cause in error


@pytest.mark.parametrize(
    ("text", "prior"),
    [
        ("LASSO", br.Laplace()),
        ("la", br.Laplace()),
        ("r", br.Gaussian()),
        ("1.5", br.Lq(1.5)),
        ("L-q:2", br.Gaussian()),
    ]
    + [
        (one.family if value is None else f"{one.family}:{value}", one)
        for one in families.FAMILIES
        if one.is_scale_mixture
        for value in one.shape.values()
    ],
)
def test_a_prior_is_found_by_its_name(table, text, prior, capsys):
    assert main([table, "--target", "y", "--prior", text, "--alpha", "3", "--method", "gibbs"]) == 0
    assert f"under {prior.replace(alpha=3)}" in capsys.readouterr().out


def test_the_help_lists_every_family(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    with pytest.raises(SystemExit):
        main(["--help"])
    text = capsys.readouterr().out
    assert all(name in text for name in FAMILIES)


def test_a_missing_file_is_named(tmp_path, capsys):
    assert main([str(tmp_path / "absent.csv"), "--target", "y"]) == 2
    assert "absent.csv" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "shown"), [("horseshoe", "No MAP"), ("spike-slab", "p_nonzero")])
def test_the_sparse_priors_print_and_draw(name, shown, table, tmp_path, capsys):
    assert main([table, "--target", "y", "--prior", name, "--plot", str(tmp_path / "out.png")]) == 0
    assert shown in capsys.readouterr().out
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_a_formula_with_weights_writes_its_files(tmp_path, capsys):
    X, y = regression()
    data = named(X).assign(y=y, w=2.0, unused=None).rename(columns={"f1": "+1+1"})
    data.loc[:3, "f0"] = -999
    data.to_excel(path := tmp_path / "data.xlsx", index=False)
    given = [str(path), "--weights", "w", "--method", "gibbs", "--out", str(tmp_path / "out.csv")]
    assert main([*given, "--target", "y"]) == 0
    assert "--na -999" in capsys.readouterr().err
    assert "\n'+1+1," in (tmp_path / "out.csv").read_text(encoding="utf-8")
    assert main([*given, "--formula", "y ~ f0", "--na", "-999", "--save", str(tmp_path / "fit.nc")]) == 0
    assert "4 rows with a gap" in capsys.readouterr().out
    assert br.load(tmp_path / "fit.nc").names == ("f0",)
    assert main([*given, "--formula", "y ~ . - f2"]) == 0
    assert "Left out (empty): 'unused'" in capsys.readouterr().out


def test_the_input_is_never_overwritten(table, capsys):
    assert main([table, "--target", "y", "--out", table]) == 2
    assert "overwrite the input" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words",
    [
        ["FILE", "--prior", "ridge", "lasso"],
        ["--prior", "ridge,lasso", "FILE"],
        ["--prior", "ridge,", "1", "laplace", "FILE"],
        ["--prior", "ridge", "FILE", "--prior", "lasso"],
    ],
)
def test_several_priors_are_ranked_and_the_best_is_fitted(table, words, capsys):
    assert main([table if word == "FILE" else word for word in words] + ["--target=y", "--method=gibbs"]) == 0
    X, y = regression()
    models = {str(prior): br.Model(named(X), y, prior) for prior in (br.Gaussian(), br.Laplace())}
    ranking = br.rank(models)
    before, after = capsys.readouterr().out.split(f"The best is {ranking.index[0]}.")
    printed = [line.split()[:2] for line in before.strip().splitlines()[-2:]]
    assert printed == [[name, f"{score:.1f}"] for name, score in ranking["score"].items()]
    assert f"under {ranking.index[0]}" in after


def test_one_prior_leaves_the_file_after_it_alone(table, capsys):
    assert main(["--prior", "ridge", table, "--target", "y", "--method", "gibbs"]) == 0
    assert "The best" not in capsys.readouterr().out
    assert main(["--prior", "ridge", "absent.csv", "--target", "y"]) == 2
    assert "absent.csv: No such file" in capsys.readouterr().err


def assert_fits(path, options, X, y):
    """The command, given this file, saves the posterior of X and y."""
    saved = path.with_name("fit.nc")
    assert (
        main([str(path), "--target=y", "--prior=ridge", "--method=gibbs", f"--save={saved}", *options]) == 0
    )
    found = br.load(saved).summary()
    exact = br.Model(X, y, br.Gaussian()).exact().summary()
    assert list(found.index) == list(exact.index)
    assert (abs(found["mean"] - exact["mean"]) < 0.15 * exact["sd"]).all()


def test_parquet_keeps_its_numbers_and_categories(tmp_path):
    X, y = regression()
    frame = named(X).assign(site=pd.Categorical(np.resize(["east", "north", "west"], len(y))))
    frame.assign(y=y).to_parquet(tmp_path / "data.parquet")
    assert_fits(tmp_path / "data.parquet", [], frame, y)


def test_a_sheet_is_chosen_by_name(tmp_path, capsys):
    X, y = regression()
    with pd.ExcelWriter(path := tmp_path / "data.xlsx") as book:
        named(X).assign(y=y).to_excel(book, sheet_name="before", index=False)
        named(X).assign(y=-y).to_excel(book, sheet_name="after", index=False)
    assert_fits(path, ["--sheet", "after"], named(X), -y)
    assert main([str(path), "--target", "y", "--sheet", "during"]) == 2
    assert "before" in capsys.readouterr().err


def test_codes_become_categories_on_request(tmp_path):
    X, y = regression()
    frame = named(X).assign(site=np.resize([3, 5, 8], len(y)))
    frame.assign(y=y).to_csv(path := tmp_path / "data.csv", index=False)
    assert_fits(path, [], frame, y)
    assert_fits(path, ["--categories", "site"], frame.astype({"site": str}), y)


def test_a_column_that_the_formula_subtracts_costs_no_rows(tmp_path, capsys):
    rows = "".join(f"{i},{'oops' if i == 3 else i % 4 or ''},{i * i % 7}\n" for i in range(12))
    (tmp_path / "t.csv").write_text("x,old note,y\n" + rows)
    assert main([str(tmp_path / "t.csv"), "--formula", "y ~ . - `old note`", "--method", "gibbs"]) == 0
    printed = capsys.readouterr().out
    assert "12 rows, 1 feature" in printed
    assert "Left out (not in the formula): 'old note'." in printed
