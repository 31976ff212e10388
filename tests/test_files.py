import pytest

from bayesreg.files.formats import read_cells
from bayesreg.files.request import Request
from bayesreg.files.table import table_of

CLEAN = "größe,b,y\n1.5,2,3\n-4,5.25,6\n"


def read(tmp_path, content, drop=(), decimal=None, encoding="utf-8", separator=None):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    cells = read_cells(tmp_path / "t.csv", "y", encoding, separator, None)
    table = table_of(cells, Request("y", drop=drop, decimal=decimal))
    return table.frame.drop(columns=table.target), table.frame[table.target], table.notes


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        ("Results for y\n\n" + CLEAN, {}),
        ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ","), {}),
        (CLEAN.replace(",", "   ").replace("y", "Y"), {}),
        (CLEAN + "?,1,2\n", {}),
        ('"größe" "b" "y"\n"1" 1.5 2 3\n"2" -4 5.25 6\n', {}),
        (",größe,b,day,who,same,none,y\n0,1.5,2,2020-01-02,Al,k,,3\n1,-4,5.25,2020-01-03,Bo,k,,6\n", {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace(",", "|"), {"separator": "|"}),
        (CLEAN.replace("-", "−"), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        ("\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"), {}),
        ('"größe","b","y"\n"1.5","2","3"\n"-4","5.25","6"', {}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (",größe,b,y\n0,1.5,2,3\n1,-4,5.25,6\n", {"drop": ["Unnamed: 0"]}),
        ('id,größe,b,y\n"a,\nb",1.5,2,3\n,-4,5.25,6\n', {"drop": ["id"]}),
    ],
)
def test_files_as_people_save_them(tmp_path, content, options):
    X, y, _ = read(tmp_path, content, **options)
    assert X.to_dict("list") == {"größe": [1.5, -4], "b": [2, 5.25]}
    assert list(y) == [3, 6]


def test_truth_values_are_numbers_and_empty_rows_are_counted(tmp_path):
    X, _, notes = read(tmp_path, "a,y\nTRUE,1\n\nfalse,2\n")
    assert (list(X["a"]), notes) == ([1, 0], ["Skipped line 3 (empty)."])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("1,2\n3,4\n", "numbers, not names"),
        ("a,b,y\n1,2,3\n1,2\n", "line 3 has fewer"),
        ("a,b,y\n1,2,3\nx,3,4\n2,z,5\n", "line 3, column 'a' .* line 4, column 'b'"),
        ("a,b,y\n1,,3\n2,,4\n3,1,5\n", "--drop b"),
        ("a,y\n", "no rows"),
        ("a;y\n1.500;2\n", "groups thousands"),
        ('a,y\n"1,500",2\n', "groups thousands"),
        ("a\ty\n1.200\t2\n950\t3\n", "groups thousands"),
        pytest.param('a,"b,y\n' + "1,2,3\n" * 30_000, "line 1: a quotation mark", id="a long open quotation"),
        ("a,y\n1,2\ninf,3\n", "line 3, column 'a' has 'inf'"),
        ("a,y\n0,1,2\n1,3,4\n", "line 2 has more cells"),
        ("a,y\n1,2\n1,5,2,5\n", "line 3 has more cells"),
        ("a,y\n1,5,2,5\n", "line 2 has more cells"),
        ("a,a,y\n1,2,3\n", "more than one column is called 'a'"),
        ('a,y\n"1,2\n3,4\n', "quotation mark"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
    ],
)
def test_anything_doubtful_is_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_a_point_is_not_read_as_a_decimal_comma(tmp_path):
    with pytest.raises(ValueError, match=r"1\.5"):
        read(tmp_path, "a;y\n1.5;2,5\n", decimal=",")


def test_points_in_a_dropped_column_do_not_vouch_for_the_rest(tmp_path):
    with pytest.raises(ValueError, match=r"line 2, column 'price' .* groups thousands"):
        read(tmp_path, "date;price;y\n01.02.2020;1.200;12\n02.02.2020;950;9\n", drop=["date"])


@pytest.mark.parametrize("content", ["a\ty\n1.250\t2\n7.000\t3\n", "a;y\n1.250;2.5\n7;3\n"])
def test_three_decimals_are_not_always_doubted(tmp_path, content):
    assert list(read(tmp_path, content)[0]["a"]) == [1.25, 7]


@pytest.mark.parametrize("separator", ";\t")
def test_names_may_hold_other_separators_and_line_breaks(tmp_path, separator):
    X, y, _ = read(tmp_path, '"a\n(kg)";Height, cm, net;y\n1;2;3\n'.replace(";", separator))
    assert (X.to_dict("list"), list(y)) == ({"a\n(kg)": [1], "Height, cm, net": [2]}, [3])
