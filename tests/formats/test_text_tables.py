"""CSV and its kin, as programs write them and as people save them again."""

import bz2
import gzip
import pickle

import numpy as np
import pandas as pd
import pytest

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.files import open_file
from corestack_cli.formats.lazy import FileArray, take
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import CsvOptions, Junk

RNG = np.random.default_rng(0)
P = RNG.dirichlet([1, 1, 1], 90).round(6)
Y = P.argmax(axis=1)
IDS = [f"r{row:03}" for row in range(len(P))]
FRAME = pd.DataFrame({"id": IDS, "y": Y, "a": P[:, 0], "b": P[:, 1]})
TEXT = FRAME.to_csv(index=False, lineterminator="\n")


@pytest.fixture
def opened(tmp_path):
    """Opens text or bytes, with everything spilled to disk if asked."""
    scratches = []

    def open_content(content, csv=None, spilled=False):
        path = tmp_path / "m.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        scratches.append(Scratch(0) if spilled else Scratch())
        return open_file(str(path), scratches[-1], csv)

    yield open_content
    for scratch in scratches:
        scratch.close()


def texts(table, name):
    return table.columns[name].cells().coded().texts()


def numbers(table, name=None):
    return table.columns[name].numbers[:] if name else table.matrix(list(table.columns))[:]


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def european(text):
    return text.replace(",", ";").replace(".", ",")


RESAVED = {
    "as it is": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": european,
    "all quoted": lambda text: '"' + european(text).replace(";", '","').replace("\n", '"\n"')[:-1],
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "aligned": lambda text: " " + text.replace(",", "  \t ").replace("\n", " \n  "),
    "padded": lambda text: text.replace(",", " , "),
    "excel": lambda text: ("sep=;\n" + european(text)).replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
    "cp1252": lambda text: ("Prédictions\n" + text).encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n \n", 5).replace("\n", "\n,,,\n", 9) + ",,,\n",
    "titles": lambda text: "Predictions, run 3, of 5, final\nExported 2024-01-05,,,\n\n" + text,
    "headings above the header": lambda text: "Key,Truth,Forest,Ridge\n" + text,
    "comments": lambda text: "# by train.py\n" * 100 + text + "# done\n# a, b, c, d\n",
    "no last line end": str.rstrip,
    "joined end to end": lambda text: text.replace("r050", "id,y,a,b\nr050"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_table_saved_again_is_the_same_table(form, opened):
    content = RESAVED[form](TEXT)
    found = opened(content)
    for table in (found, opened(content, found.csv, spilled=True)):
        assert list(table.columns) == ["id", "y", "a", "b"]
        assert (texts(table, "id"), table.columns["id"].numbers) == (IDS, None)
        assert np.array_equal(table.matrix(["y", "a", "b"])[:], np.c_[Y, P[:, :2]])


@pytest.mark.parametrize(("label", "encoding"), [("猫", "utf-8"), ("é", "utf-8"), ("é€", "cp1252")])
def test_a_lone_accent_keeps_its_letter(label, encoding, opened):
    content = f"y,p\n{'cat,0.5' + chr(10)}".encode() + b"cat,0.5\n" * 30_000 + f"{label},0.5".encode(encoding)
    assert opened(content).columns["y"].cells().coded().values == ("cat", label)


@pytest.mark.parametrize("start", ["fold,target", "id,p", "reference_date,location"])
def test_a_file_that_starts_as_ascii_goes_on_as_utf8(start, opened):
    content = f"{start}\n".encode() + (b"c" * 200 + b",0.5\n") * 21_000 + "café,0.5".encode()
    assert next(iter(opened(content).columns.values())).cells().coded().values[-1] == "café"


WHOLE = np.r_[[[0, 1], [1, 0]] * 2, P[:, :2]]
TITLES = "Data,Model,train,0,made on 05/10/2022, 16:19\n{'trees': 100, 'jobs': 1}\n"
HEADERS = {
    "none": (lines(P), None, P),
    "none, under titles": ("Run 3\n\n" + lines(P), None, P),
    "none, and whole numbers first": (lines([[1, 0], *np.c_[Y, P[:, 0]]]).replace(".0,", ","), None, None),
    "none, under a line of scores as wide as the rows": (
        TITLES + "0.88,12393,-1,-1,3\n" + lines([y, y, "", *p[:2]] for y, p in zip(Y, P, strict=True)),
        None,
        np.c_[Y, Y, np.full(len(Y), np.nan), P[:, :2]],
    ),
    "pandas' numbers": ("0,1,2\n" + lines(P), ["0", "1", "2"], P),
    "pandas' numbers and index": (pd.DataFrame(P).to_csv(), ["#1", "0", "1", "2"], np.c_[range(len(P)), P]),
    "pandas' one number": ("0\n" + lines(P[:, :1]), ["0"], P[:, :1]),
    "quantiles": ("y,0.1,0.9\n" + lines(P), ["y", "0.1", "0.9"], P),
    "R's quoted numbers": (
        '"0","1"\n' + lines(WHOLE).replace(".0,", ",").replace(".0\n", "\n"),
        ["0", "1"],
        WHOLE,
    ),
    "R's row names": (
        '"0" "1"\n' + lines(([f'"{n}"', *p[:2]] for n, p in enumerate(P)), " "),
        ["#1", "0", "1"],
        np.c_[range(len(P)), P[:, :2]],
    ),
    "NumPy's comment": ("# a b c\n" + lines(P, " "), ["a", "b", "c"], P),
    "NumPy's comment with commas": ("# a,b,c\n" + lines(P), ["a", "b", "c"], P),
    "a name on two lines": ('a,"b\nb",c\n' + lines(P), ["a", "b\nb", "c"], P),
    "rows that end with a separator": (
        "a,b,c\n" + lines(P).replace("\n", ",\n"),
        ["a", "b", "c", "#4"],
        None,
    ),
    "one column of decimal commas": ("p\n" + european(lines(P[:, :1])), ["p"], P[:, :1]),
    "the same with no header": (european(lines(P[:, :1])), None, P[:, :1]),
    "two columns of whole numbers": (lines(enumerate(Y)), None, np.c_[range(len(Y)), Y]),
}


@pytest.mark.parametrize("form", HEADERS)
def test_the_header_is_found(form, opened):
    content, names, values = HEADERS[form]
    table = opened(content)
    assert (list(table.columns) if table.named else None) == names
    if values is not None:
        np.testing.assert_array_equal(numbers(table), values)
    np.testing.assert_array_equal(numbers(opened(content, table.csv)), numbers(table))


@pytest.mark.parametrize("top", ["", "id,animal\n", "Labels, as given\nid,animal\n"])
def test_a_table_of_nothing_but_text(top, opened):
    table = opened(top + lines(zip(IDS, ["emu", *["cat", "dog"] * 50], strict=False)))
    assert (table.named, texts(table, "id" if top else "#1")) == (bool(top), IDS)


@pytest.mark.parametrize("top", ["", "name,animal\n", "Labels,\nname,animal\n"])
def test_a_table_with_no_digit_in_it(top, opened):
    table = opened(top + lines(zip("abcdefgh", ["cat", "dog"] * 4, strict=True)))
    assert (table.named, texts(table, "name" if top else "#1")) == (bool(top), list("abcdefgh"))


@pytest.mark.parametrize("bad", ["#DIV/0!", "about 3", "seconds"])
def test_a_bad_cell_in_the_first_row_does_not_make_it_the_header(bad, opened):
    table = opened(f"model,cost\nboosting,{bad}\nforest,2.5\nridge,1.5\n")
    assert table.columns["cost"].junk == Junk(0, bad)


def test_options_that_are_given_are_followed(opened):
    table = opened("0\n1\n1\n0\n", CsvOptions(header=True))
    assert numbers(table, "0").tolist() == [1, 1, 0]
    table = opened("a;b\nc;d\n1,250;2\n", CsvOptions(";", ".", skip=2, header=False))
    assert numbers(table).tolist() == [[1250, 2]]


def test_cells_keep_their_text(opened):
    table = opened("id,class,big,hit\n007,1.10,9007199254740993001,True\n010,1.1,9007199254740993002,false\n")
    assert [texts(table, name) for name in table.columns] == [
        ["007", "010"],
        ["1.10", "1.1"],
        ["9007199254740993001", "9007199254740993002"],
        ["True", "false"],
    ]
    assert table.matrix(["id", "class", "hit"])[:].tolist() == [[7, 1.1, 1], [10, 1.1, 0]]


def test_ids_keep_their_text_where_only_some_are_plain_integers(opened):
    ids = [*map(str, range(200_000)), "007", "", "x"]
    assert texts(opened("id,y\n" + ",1\n".join(ids) + ",1\n", spilled=True), "id") == ids


def test_rows_are_taken_from_anywhere_in_a_column_of_integers(opened):
    column = opened("id,y\n" + lines((3 * n, 1) for n in range(250_000)), spilled=True).columns["id"]
    rows = RNG.integers(250_000, size=50)
    assert np.array_equal(take(column.numbers, rows), 3 * rows)


def test_a_column_is_numeric_when_most_of_its_filled_cells_are(opened):
    table = opened("id,most,half,empty\na,oops,1,\nb,0.5,x,\nc,NA,2,\nd,0.25,y,\n")
    np.testing.assert_array_equal(numbers(table, "most"), [np.nan, 0.5, np.nan, 0.25])
    assert table.columns["most"].junk == Junk(0, "oops")
    assert (table.columns["half"].numbers, table.columns["half"].junk) == (None, None)
    assert np.isnan(numbers(table, "empty")).all()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (['"1,234.5"', '"12,345,678"', "−2", "+3"], [1234.5, 12345678, -2, 3]),
        (['"1.234,5"', "1.234", '"0,5"'], [1234.5, 1234, 0.5]),
        (["12.5%", "tensor(0.5)", "np.float32(1e-3)", "-Inf"], [0.125, 0.5, 0.001, -np.inf]),
        (['"[0.1, 0.9]"', "[0.2 0.8]", '"tensor([1., 0.])"'], [[0.1, 0.9], [0.2, 0.8], [1, 0]]),
        (['"[np.float64(0.1), np.float64(0.9)]"', ""], [[0.1, 0.9], [np.nan, np.nan]]),
        (["0.1 0.9", "0.2 0.8", "0.1 0.1 0.8"], [[0.1, 0.9], [0.2, 0.8], [np.nan, np.nan]]),
        (["[0.5]", "[0.25]"], [0.5, 0.25]),
    ],
)
def test_spellings_of_numbers(cells, expected, opened):
    np.testing.assert_array_equal(
        numbers(opened("id,p\n" + lines(zip(IDS, cells, strict=False))), "p"), expected
    )


@pytest.mark.parametrize("width", [1, 3])
def test_rows_of_nan_that_pandas_wrote_are_kept(width, opened):
    values = np.r_[np.full((200, 3), np.nan), P][:, :width]
    values[210] = np.nan
    np.testing.assert_array_equal(
        numbers(opened(pd.DataFrame(values).to_csv(index=False) + ",,\n"[3 - width :])), values
    )


def test_a_long_table_is_read_anywhere_from_a_small_handle(opened):
    values = np.r_[np.zeros((1000, 4)), RNG.random((80_000, 4))]
    table = opened("a,b,c,d\n" + lines(values.tolist()).replace("0.0,", "0,"), spilled=True)
    rows = RNG.integers(len(values), size=50)
    assert isinstance(table.matrix(["b", "c", "d"]), FileArray)
    for names, at in ((["b", "c", "d"], [1, 2, 3]), (["d", "a"], [3, 0])):
        handle = pickle.dumps(table.matrix(names))
        assert len(handle) < 1000
        assert np.array_equal(take(pickle.loads(handle), rows), values[rows][:, at])
    assert np.array_equal(table.columns["d"].cells().numbers(), values[:, 3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT + "\nr999,1\n", "line 93: the other rows have 4 cells, but this has 2"),
        (TEXT.replace("\n", "\nr999,1\n", 1), "line 2: .* this has 2"),
        (TEXT.replace("y", "a", 1), "two columns named 'a'"),
        (TEXT.replace("r050", '"r050'), "line 52"),
        (TEXT.replace("r005", '"r005'), "line 7"),
        ('p,note\n0.5,a\n0.25,"b\n0.75,c\n', "quotation mark is left open"),
        ("id,y\n", "no rows"),
        ("\n\n", "empty"),
        ('y,p\n"1,234","1,250"\n"2,100","2,000"\n', "'1,234' could mark decimals or thousands"),
        (bytes(range(256)), "not text"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (gzip.compress(pickle.dumps([1])), "pickle"),
        (gzip.compress(TEXT.encode())[:-20], "cut short"),
        (gzip.compress(gzip.compress(TEXT.encode())), "twice"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_damaged_table_is_refused_with_the_place(content, message, opened):
    with pytest.raises(InputError, match=f"m.csv.*{message}"):
        opened(content)


@pytest.mark.parametrize("limit", ["COLUMNS", "LINE_BYTES"])
def test_past_a_limit_a_table_is_refused(limit, opened, monkeypatch):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match="limit"):
        opened(TEXT)


@pytest.mark.parametrize("level", [1, 9])
def test_bzip2_is_read_at_any_level(tmp_path, level):
    path = tmp_path / "a.csv.bz2"
    path.write_bytes(bz2.compress(b"id,p\n1,0.25\n2,0.5\n", level))
    with Scratch() as scratch:
        assert open_file(str(path), scratch).matrix(["p"])[:].tolist() == [[0.25], [0.5]]
