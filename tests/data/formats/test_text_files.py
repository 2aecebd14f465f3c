import codecs

import pytest

from dht4rec.data import limits
from dht4rec.data.formats import sources
from dht4rec.model.errors import InputError
from tests.support.logs import CLEAN, clean_lines, triples

LINES = clean_lines()
HEADER, ROWS = LINES[0], LINES[1:]
TEXT = "\n".join(LINES) + "\n"

SAVED_AS = {
    **{
        f"separator {mark!r}": clean_lines(mark)
        for mark in (",", ";", "\t", "|", "::", " ", "\x01", ", ", " | ")
    },
    **{
        name: TEXT.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
    "utf-16-be with a mark": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "doubled cr": TEXT.replace("\n", "\r\r\n"),
    "mixed line ends": TEXT.replace("\n", "\r\n", 2).replace("0\n", "0\r", 1),
    "no last line end": TEXT.rstrip(),
    "title rows": ["Sales by customer, product and day", "Exported:,2024-02-01,", "", *LINES],
    "analytics comments": ["# ------", "# User,Product report", "# ------", *LINES, "# end"],
    "sep line": ["sep=;", *clean_lines(";")],
    "blank rows": ["", HEADER, "", ROWS[0], ",,", "   ", *ROWS[1:], "", ""],
    "joined exports": ["Report", *LINES[:3], "Report", "\ufeff" + HEADER, *ROWS[2:]],
    "all quoted": [",".join(f'"{cell}"' for cell in line.split(",")) for line in LINES],
    "quoted after spaces": [", ".join(f'"{cell}"' for cell in line.split(",")) for line in LINES],
    "separator ends each row": [HEADER, *(row + "," for row in ROWS)],
    "separator ends the header": [HEADER + ",", *ROWS],
    "index column": [f"{number or ''},{line}" for number, line in enumerate(LINES)],
    "quoted line breaks": [HEADER + ",note", *(f'{row},"a, ""b""\r\n\nx,y,1,z\nc"' for row in ROWS)],
    "a lone quote on a line": ["note," + HEADER, *(f'"\n",{row}' for row in ROWS)],
    "inch marks": [HEADER + ",note", *(f'{row},12" vinyl' for row in ROWS)],
    "unquoted tabs": [
        f'{line}\t"Weird' if n % 2 else f"{line}\tnote" for n, line in enumerate(clean_lines("\t"))
    ],
    "psql": [
        " user_id | item_id | timestamp ",
        "---+---+---",
        *(f" {r} " for r in clean_lines(" | ")[1:]),
        "(5 rows)",
    ],
}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("block_bytes", [17, sources.BLOCK_BYTES])
def test_a_log_saved_another_way_gives_the_same_events(read_saved, monkeypatch, way, block_bytes):
    monkeypatch.setattr(sources, "BLOCK_BYTES", block_bytes)
    log = read_saved(SAVED_AS[way])
    assert triples(log) == CLEAN
    assert (log.summary.rows, log.summary.skipped) == (len(CLEAN), {})


@pytest.mark.parametrize("rows_between", [0, 90_000])
@pytest.mark.parametrize("first", ["cp1252", "utf-8", "utf-8-sig"])
def test_each_line_may_be_utf8_or_windows_1252(read_saved, first, rows_between):
    start = "user,item\na,Thé\n".encode(first) + b"b,1\n" * rows_between
    rest = ["c,“CAFÉ” 5 €".encode("cp1252"), "d,Крем 😀".encode(), "e,Así".encode("cp1252")]
    log = read_saved(start + b"\n".join(rest))
    assert log.events["item_id"].gather([0, -3, -2, -1]).to_list() == ["Thé", "“CAFÉ” 5 €", "Крем 😀", "Así"]
    assert "Windows-1252" in log.summary.notes[0]


def test_bytes_that_windows_1252_leaves_undefined_are_read_as_windows_reads_them(read_saved):
    assert read_saved(b"user,item,title\na,1,5 \x80 \x81x\x9d\n").items["title"][0] == "5 € \x81x\x9d"


def test_utf16_appended_to_utf8_is_refused(read_saved):
    with pytest.raises(InputError, match="line 603"):
        read_saved(b"user,item\n" + b"a,1\n" * 600 + "b,22\n".encode("utf-16"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    "item",
    ["Crème brûlée", "Größe Ärmel", "£5 “off” ™", "¿niño? sofá cama", "½ ° ±", "João ação", "brûlée açaí"],
)
@pytest.mark.parametrize("rows", [1, 9_000])
def test_western_text_is_read_as_written(read_saved, encoding, item, rows):
    content = "user,item,timestamp\n" + f"ann,{item},1700000000\n" * rows
    assert read_saved(content.encode(encoding)).events["item_id"].to_list() == [item]


@pytest.mark.parametrize(
    ("written", "title"),
    [
        (r'"27\" matte, \"big\""', '27" matte, "big"'),
        (r'"27\""', '27"'),
        ('"two\n\\"lines\\""', 'two\n"lines"'),
        (r'"a\", b \\ c"', r'a", b \ c'),
        ('"C:\\"', "C:\\"),
        (r'"say \""hi\"""', r"say \"hi\""),
    ],
)
def test_a_backslash_escapes_a_quote_only_where_nothing_else_makes_sense(read_saved, written, title):
    log = read_saved(["user,title,item", f"a,{written},1", 'b,"Mug",2'])
    assert log.items["title"].to_list() == [title, "Mug"]


@pytest.mark.parametrize(
    ("name", "other_cell", "title", "is_noted"),
    [
        ("part-00000-ab12-c000.csv", "Mug", r"a\b, c", True),
        ("log.csv", r'"27\""', r"a\b, c", True),
        ("log.csv", "Mug", r"a\\b, c", True),
        ("part-00000-ab12-c000.csv", '"27"""', r"a\\b, c", False),
    ],
)
def test_two_backslashes_are_one_only_in_a_file_that_escapes(read_saved, name, other_cell, title, is_noted):
    log = read_saved(["user,item,title", r'a,1,"a\\b, c"', r"a,2,\\host", f"a,3,{other_cell}"], name)
    assert log.items["title"].to_list()[:2] == [title, r"\\host"]
    assert any("Spark" in note for note in log.summary.notes) == is_noted


@pytest.mark.parametrize(
    ("encoding", "item"), [("cp1251", "Чайник стальной"), ("gbk", "不锈钢水壶"), ("cp932", "マグカップ")]
)
def test_another_script_needs_its_encoding_named(read_saved, encoding, item):
    content = f"user,item\na,{item}\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read_saved(content)
    assert read_saved(content, encoding=encoding).events["item_id"].to_list() == [item]


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("dan,1", "expected 3 fields, found 2"),
        ("dan,1,1700000000,x", "expected 3 fields, found 4"),
        ('dan,"1,1700000000', "a quote is never closed"),
        ("#1001,1", "expected 3 fields, found 2"),
        ("dan,1,soon", "'soon' is not a time"),
        ("dan,1,", "the time is empty"),
        ("dan,1,-5", "'-5' is not a time"),
        ("dan,a\x07b,1700000000", "control character"),
        (f"{'d' * 257},1,1700000000", "longer than 256"),
    ],
)
@pytest.mark.parametrize("block_bytes", [17, sources.BLOCK_BYTES])
def test_a_malformed_row_stops_with_its_line_or_is_counted(read_saved, monkeypatch, row, fault, block_bytes):
    monkeypatch.setattr(sources, "BLOCK_BYTES", block_bytes)
    lines = ["Title", *LINES[:3], "", row, *LINES[3:]]
    with pytest.raises(InputError, match=rf"log\.csv, line 6: .*{fault}.*--skip-bad-rows"):
        read_saved(lines)
    log = read_saved(lines, skip_bad_rows=True)
    assert triples(log) == CLEAN
    assert (log.summary.rows, sum(log.summary.skipped.values())) == (len(CLEAN) + 1, 1)


def test_line_numbers_count_quoted_line_breaks(read_saved):
    with pytest.raises(InputError, match="line 5:"):
        read_saved(["user,item,note", 'a,1,"one', "two", 'three"', "b,2"])


def test_two_stray_quotes_do_not_swallow_the_rows_between(read_saved):
    lines = ["user,item,note", 'a,1,"big', "b,2,plain", 'c,3,12"']
    with pytest.raises(InputError, match="line 2: a quote is never closed"):
        read_saved(lines)
    assert read_saved(lines, skip_bad_rows=True).events["user_id"].to_list() == ["b", "c"]


def test_a_header_that_returns_in_another_order_stops(read_saved):
    with pytest.raises(InputError, match=r"line 3: .*another order"):
        read_saved(["user,item", "a,1", "item,user", "2,b"])


def test_a_line_past_the_limit_is_refused(read_saved):
    with pytest.raises(InputError, match="longer than the limit of 16 MiB"):
        read_saved(b"user,item\na,1\nb," + b"x" * (limits.LINE_BYTES + 1), skip_bad_rows=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no events"),
        (b"\n \n", "holds no events"),
        (HEADER, "only a header"),
        (bytes(range(256)) * 4, "binary"),
        (b"<!DOCTYPE html><html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("Dear reader, this is a letter.\nIt holds no events at all.\n", "--user-column"),
        ("Some words about the shop\nand what it sells in winter\n", "--user-column"),
        (b"PAR1 and nothing more", "damaged"),
    ],
)
def test_a_file_that_is_no_log_says_what_it_is(read_saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_saved(content)
