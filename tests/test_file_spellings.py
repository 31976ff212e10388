"""A file as people type it gives the clean file's table, and says how it was read."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesreg.files.formats import read_cells
from bayesreg.files.report import account, suspicions
from bayesreg.files.request import Request
from bayesreg.files.table import table_of

Y = [12.5, 7.25, 30, 18, 9.5, 22, 14, 11.75]
BODY = "".join(f"{'ab'[i % 2] * 3},{i + 0.5},{y}\n" for i, y in enumerate(Y))
HEADER = "group,x,y\n"


def read(path, **options):
    return table_of(read_cells(path, "y", "utf-8", None, None), Request("y", **options))


@pytest.fixture
def of_text(tmp_path):
    def table(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read(tmp_path / "t.csv", **options)

    return table


@pytest.fixture
def of_column(of_text):
    def table(cells, name="a", **options):
        frame = pd.DataFrame({name: cells, "x": np.arange(len(cells)) / 2, "y": np.sin(range(len(cells)))})
        return of_text(frame.to_csv(index=False), **options)

    return table


@pytest.mark.parametrize(
    ("cells", "values", "note"),
    [
        (["$1,200.50", "-$3", "$-4", "$ 0.5"], [1200.5, -3, -4, 0.5], "in units of '$'"),
        (["($3.96)", "$2.00", "$(1.50)"], [-3.96, 2, -1.5], "as negative"),
        (["(3.96)", "2", "0.5"], [-3.96, 2, 0.5], "as negative"),
        (["3.96-", "2", "0.5"], [-3.96, 2, 0.5], "as negative"),
        (["12.5%", "-3%", "40 %"], [12.5, -3, 40], "in units of '%'"),
        (["7 kg", "8.5kg", "9 kg"], [7, 8.5, 9], "in units of 'kg'"),
        (["5 mg", "10 mg"] * 3, [5, 10] * 3, "in units of 'mg'"),
        (["1'200.5", "3", "12’000"], [1200.5, 3, 12000], ""),
        (["１２．５", "－３", "7"], [12.5, -3, 7], ""),
    ],
)
def test_numbers_with_signs_and_units(of_column, cells, values, note):
    table = of_column(cells)
    assert list(table.frame["a"]) == values
    assert note in " ".join(account(table))


def test_a_unit_goes_with_a_decimal_comma(of_text):
    table = of_text("a;y\n1.200,50 €;1\n3,25 €;2\n")
    assert list(table.frame["a"]) == [1200.5, 3.25]


@pytest.mark.parametrize(
    "cells",
    [
        ["7 kg", "800 g", "9 kg"],
        ["$7", "€8", "$9"],
        ["7", "8k", "9"],
        ["(1)", "(2.5)", "(3)"],
        ["(1)", "-2", "3"],
        ["10²", "3", "4"],
    ],
)
def test_numbers_that_could_mean_several_things_are_refused(of_column, cells):
    with pytest.raises(ValueError, match=r"line \d, column 'a' has .* not a plain, finite number"):
        of_column(cells)


@pytest.mark.parametrize("levels", [["2WD", "4WD"], ["1", "2-", "2"], ["AA", "Aa", "aa"], ["1", "2", "3+"]])
def test_codes_stay_levels(of_column, levels):
    assert list(of_column(levels * 3).frame["a"]) == levels * 3


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    cents=st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=6, unique=True),
    form=st.sampled_from(["{}", "${}", "{} kg", "{}%"]),
    negative=st.sampled_from(["-{}", "−{}", "({})"]),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_mix_of_spellings_gives_the_numbers(tmp_path_factory, cents, form, negative, marks):
    values = [1.25, *(cent / 100 for cent in cents)]
    digits = [form.format(f"{abs(value):,.2f}".translate(str.maketrans(",.", marks))) for value in values]
    cells = [negative.format(text) if value < 0 else text for text, value in zip(digits, values, strict=True)]
    path = tmp_path_factory.mktemp("spellings") / "t.csv"
    pd.DataFrame({"a": cells, "y": range(len(cells))}).to_csv(path, index=False, sep=";")
    assert list(read(path).frame["a"]) == values


@pytest.mark.parametrize(
    "slip", ["NEW YORK", "new york", "New york", "New  York", "New York.", "Ｎｅｗ York"]
)
def test_spellings_of_a_level_are_one(of_column, slip):
    table = of_column([slip, "Rome", "NA", "New York", "Rome", "New York", "Rome"])
    assert list(table.frame["a"]) == ["New York", "Rome"] * 3
    assert table.notes == [f"In 'a', read {slip!r} as 'New York'."]


@pytest.mark.parametrize(("usual", "other"), [("M", "m"), ("MW", "mW"), ("polyA", "PolyA")])
def test_case_that_may_matter_is_asked_about(of_column, usual, other):
    cells = [usual, "other", usual, other, "other"] * 2
    with pytest.raises(ValueError, match=rf"line 5, column 'a' has '{other}'.* --categories a"):
        of_column(cells)
    assert list(of_column(cells, categories=["a"]).frame["a"]) == cells


@pytest.mark.parametrize(
    ("name", "first"),
    [("SaleDate", 45123), ("sold_on", 45123.5), ("date", 20240110), ("time", 1.7e9), ("날짜", 45123)],
)
def test_dates_stored_as_numbers_are_left_out_unless_named(of_column, name, first):
    cells = first + np.arange(4)
    assert of_column(cells, name).left_out == {name: "dates or times"}
    table = of_column(cells, name, features=[name])
    assert list(table.frame[name]) == list(cells)
    assert not suspicions(table)


@pytest.mark.parametrize(
    ("name", "first"), [("day", 1), ("time", 30000), ("sales_to_date", 20000), ("mandate", 20000)]
)
def test_other_numbers_are_not_dates(of_column, name, first):
    table = of_column(first + np.arange(4), name)
    assert name in table.frame
    assert not suspicions(table)


def test_numbers_that_may_be_dates_earn_a_warning(of_column):
    (warning,) = suspicions(of_column([45123, 45200, 45321], "start"))
    assert "--drop start" in warning


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (HEADER + ",m,kg\n" + BODY, "line 2 (units or labels)"),
        (HEADER + ",m,\n" + BODY, "line 2 (units or labels)"),
        (HEADER + ",,(kg)\n" + BODY, "line 2 (units or labels)"),
        (HEADER + "text,number,number\n" + BODY, "line 2 (units or labels)"),
        (HEADER + BODY + f"Total,32,{sum(Y)}\n", "line 10 (totals or means)"),
        (HEADER + BODY + f",Total,{round(sum(Y))}\nMean,4,15.6\n", "line 10 and 1 more (totals or means)"),
        (HEADER + BODY + "TOTAL:,32,\n", "line 10 (totals or means)"),
        (HEADER + f"Total,32,{sum(Y)}\n" + BODY, "line 2 (totals or means)"),
        (HEADER + BODY + f"Summe,32,{sum(Y)}\n", "line 10 (totals)"),
        (HEADER + BODY + "Source: a survey\n* estimated,,\n", "line 10 and 1 more (below the table)"),
        (HEADER + BODY + "\nSource: a survey, 2020\n", "line 11 (below the table)"),
        ("```csv\n" + HEADER + BODY + "```\n", "line 11 (below the table)"),
        (HEADER + BODY.replace("\n", "\n" + HEADER, 1), "line 3 (the header again)"),
    ],
)
def test_rows_around_the_table_are_skipped(of_text, text, note):
    table = of_text(text)
    assert table.frame.to_dict("list") == of_text(HEADER + BODY).frame.to_dict("list")
    assert table.notes[-1] == f"Skipped {note}."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + BODY + "Total,3,21\n", "line 10, column 'group' has 'Total', but 'y' does not add up"),
        (HEADER + BODY + "aaa,3\n", "line 10 has fewer cells"),
        (HEADER + BODY + "aaa\n", "line 10 has fewer cells"),
        (HEADER + "aaa,none,lost\n" + BODY, "line 2, column 'x' has 'none'"),
        (HEADER + ",,kg\n" + BODY, "line 2, column 'y' has 'kg'"),
        (HEADER + BODY + "\naaa,3,1O\n", "line 11, column 'y' has '1O'"),
    ],
)
def test_a_row_that_may_be_an_observation_is_not_skipped(of_text, text, message):
    with pytest.raises(ValueError, match=message):
        of_text(text)


def test_a_level_called_total_and_a_chance_sum_are_observations(of_text):
    assert len(of_text(HEADER + "Total,1,2\n" + BODY + "Total,2,3\n").frame) == 10
    assert len(of_text("x,y\n1,1\n2,-1\n3,2\n4,-2\n5,3\n6,3\n").frame) == 6


def test_a_workbook_s_error_is_no_gap_unless_it_says_so(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "y"], [1, 2], ["#N/A", 3], ["#DIV/0!", 4], [5, 6], [7, 9]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="row 4, column 'x' has '#DIV/0!'"):
        read(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx", na=["#DIV/0!"]).gaps == {"x": 2}


def test_parquet_with_a_list_first_and_a_last_row_of_gaps(tmp_path):
    frame = pd.DataFrame({"tags": [["a"], ["b"], ["a"], ["c"]], "x": [1, 2, 4, None], "y": [1, 3, 2, None]})
    frame.to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").frame.to_dict("list") == {"x": [1, 2, 4], "y": [1, 3, 2]}


def test_named_row_labels_are_left_out_whatever_they_hold(of_column):
    assert of_column([1, 1.1, 2], "rownames").left_out == {"rownames": "row labels"}
