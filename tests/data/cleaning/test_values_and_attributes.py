import polars as pl
import pytest

from dht4rec.data import as_items, items_frame, read_events, read_items, write_events, write_items
from dht4rec.data.reader import read_items_with_notes
from dht4rec.model.catalogue.item import Item
from dht4rec.model.errors import InputError

SALES = [
    "Customer,SKU,Description,Quantity,Date,UnitPrice",
    "ann,mug,Mug,2,2025-01-15 10:00,1.10",
    "ann,jug,Jug,1,2025-01-15 10:00,£9",
    "ann,mug,Mug,1,2025-01-15 10:00,1.10",
    "ann,jug,Jug,-1,2025-01-16 10:00,9",
    "bob,mug,Cup,1,2025-01-17 10:00,",
]
FLAGS = {"value_column": "Quantity*UnitPrice", "undo_where": "Quantity<0"}


def test_lines_of_one_basket_add_up_and_returns_get_their_type(read_saved):
    log = read_saved(SALES, **FLAGS)
    rows = [("mug", None, 3.3), ("jug", None, 9), ("jug", "return", -9), ("mug", None, None)]
    assert log.events["item_id", "type", "value"].rows() == rows
    assert (log.summary.hints, log.summary.to_json()["event_roles"]) == ((), {"return": "undo"})
    assert "--undo-where 'Quantity<0'" in read_saved(SALES).summary.hints[0]


@pytest.mark.parametrize("name", ["dump.csv", "dump.jsonl.gz", "dump.parquet"])
def test_a_copy_in_another_file_adds_nothing(save, tmp_path, name):
    events = read_events(save(SALES), **FLAGS).events
    write_events(tmp_path / name, events)
    assert read_events(tmp_path / name).events.equals(events)
    assert read_events([tmp_path / name, save(SALES), save(SALES, "b.csv")], **FLAGS).events.equals(events)


def test_a_row_that_undoes_outlives_a_choice_of_types(read_saved):
    lines = ["user,item,type,qty", "a,1,sale,1", "a,1,credit,-1", "a,2,view,"]
    assert read_saved(lines, undo_where="qty<0", event_types="sale").events["type"].to_list() == [
        "sale",
        "return",
    ]
    assert read_saved([lines[0], "a,1,refund,-1"]).summary.hints == ()


def test_a_value_that_was_asked_for_must_be_an_amount(read_saved):
    lines = ["user,item,type,value", "a,1,buy,5", "a,2,buy,2 for 1"]
    log = read_saved(lines)
    assert (log.values.to_list(), len(log.summary.hints)) == ([5, None], 1)
    with pytest.raises(InputError, match="line 3: the value '2 for 1'"):
        read_saved(lines, value_column="value")
    assert read_saved([*lines[:2], "a,2,buy,n/a"]).values.to_list() == [5, None]
    assert read_saved(["user,item,value", "a,1,5"]).values.to_list() == [None]


def test_one_word_among_amounts_does_not_void_their_column(read_saved):
    log = read_saved(["user,item,type,value", "a,1,buy,5", "a,2,buy,free", "a,3,buy,6"])
    assert log.values.to_list() == [5, None, 6]
    assert "no clear amount in 1 row" in log.summary.hints[0]


@pytest.mark.parametrize(
    ("written", "amount"),
    [
        ("-R$ 1.299,50", -1299.5),
        ("1 299,50 zł", 1299.5),
        ("(12.00 USD)", -12),
        ("CHF 1\u2019299.50", 1299.5),
        ("₹1,23,456.00", 123456),
        ("¥1,200", 1200),
        ("12,-", 12),
        ("$ -  ", 0),
    ],
)
def test_amounts_as_people_write_them(read_saved, written, amount):
    assert read_saved(["user;item;sum", f"a;1;{written}"], value_column="sum").values.to_list() == [amount]


def test_other_columns_become_typed_attributes(save):
    lines = [
        "id;title;price;countries;organic;barcode;size;weight",
        "1;Mug;1.200,50 EUR;FR|DE;yes;0401;8;22 LB",
        "2;Jug;10,00 EUR;FR;no;5012;XL;",
        "3;Cup;N/A;;;;;",
    ]
    first = {
        "price": 1200.5,
        "countries": ("FR", "DE"),
        "organic": True,
        "barcode": "0401",
        "size": "8",
        "weight": "22 LB",
    }
    second = {"price": 10, "countries": ("FR",), "organic": False, "barcode": "5012", "size": "XL"}
    assert [item.attributes for item in as_items(read_items(save(lines)))] == [first, second, None]
    assert as_items(read_items(save(lines), attributes=["Price"]))[1].attributes == {"price": 10}
    assert "attributes" not in read_items(save(lines), attributes="none").columns
    with pytest.raises(InputError, match="no column 'colour', which --attributes names"):
        read_items(save(lines), attributes="colour")


def test_a_computed_price_is_a_number_but_a_long_code_is_not(save):
    (item,) = as_items(
        read_items(save(["id,title,price,serial", "1,Mug,0.46499999999999997,1234567890123456"]))
    )
    assert item.attributes == {"price": 0.46499999999999997, "serial": "1234567890123456"}


def test_a_column_that_cannot_be_an_attribute_is_named(save, read_saved):
    log = read_saved(
        ["user,item", "a,1"], items=save(["item,title,body", f"1,Mug,{'x' * 2001}"], "items.csv")
    )
    assert (as_items(log.items), "'body' is no attribute" in log.summary.hints[0]) == (
        [Item("1", "Mug")],
        True,
    )


def test_a_log_given_as_the_item_file_gives_titles_and_no_customers(save):
    assert as_items(read_items(save(SALES))) == [Item("mug", "Cup"), Item("jug", "Jug")]


def test_attributes_recorded_for_an_item_file_do_not_stop_a_read_without_it(read_saved):
    assert "No file has a column 'brand'" in read_saved(SALES, attributes="brand").summary.hints[0]


def test_the_logs_rows_suggest_and_the_item_file_decides(read_saved, save):
    items = save(["sku,title,brand,UnitPrice", "jug,Tall jug,Acme,8", "mug,,Acme,"], "items.csv")
    log = read_saved(SALES, items=items, attributes=["UnitPrice", "brand"])
    assert as_items(log.suggested_items)[0] == Item("jug", "Jug", attributes={"UnitPrice": 9})
    assert as_items(log.listed_items)[1] == Item("mug", attributes={"brand": "Acme"})
    jug = Item("jug", "Tall jug", attributes={"UnitPrice": 8, "brand": "Acme"})
    assert as_items(log.items) == [jug, Item("mug", "Mug", attributes={"UnitPrice": 1.1, "brand": "Acme"})]
    bobs = {item.item_id: item for item in as_items(log.items_from(log.events["user_id"] == "bob"))}
    assert bobs == {"jug": jug, "mug": Item("mug", "Cup", attributes={"brand": "Acme"})}
    assert as_items(log.items_from([])) == as_items(log.listed_items)


@pytest.mark.parametrize("name", ["items.csv", "items.jsonl", "items.parquet"])
def test_a_dump_of_items_keeps_attributes_deletions_and_suggestions(tmp_path, read_saved, name):
    items = [
        Item("=1", "Mug", attributes={"price": 4.5, "code": "007", "new": True, "in": ("FR",), "gone": None}),
        Item("2", deleted=True),
        Item("3", suggested=Item("3", "Jug", ("Tea",))),
    ]
    write_items(tmp_path / name, items_frame(items))
    assert as_items(read_items_with_notes(tmp_path / name, read_saved(SALES).options)[0]) == items
    assert read_items(tmp_path / name).filter(pl.col("item_id") == "3")["title"].to_list() == ["Jug"]


def test_a_test_on_the_user_column_is_kept_out_of_what_is_shared(read_saved):
    log = read_saved(SALES, where=["Customer!=bob", "Customer!=guest", "SKU!=jug"])
    assert log.summary.users == 1
    assert log.shareable_options.where == ("Customer!=guest", "SKU!=jug")
    assert "bob" not in f"{log.summary.describe()} {log.summary.to_json()}"
