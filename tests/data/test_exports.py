"""Files in the shapes that real systems export, with made-up rows, and others with the same faults."""

import json
from pathlib import Path

import polars as pl
import pytest

from dht4rec.data import as_items, read_events, read_items
from dht4rec.data.formats import sources
from dht4rec.model.errors import InputError

EXPORTS = Path(__file__).parent / "exports"


def by_id(frame):
    return {item.item_id: item for item in as_items(frame)}


def jsonl(records):
    return [json.dumps(record) for record in records]


@pytest.mark.parametrize("folder", ["shopify-orders-till", "shopify-orders-web"])
@pytest.mark.parametrize("block_bytes", [300, sources.BLOCK_BYTES])
def test_shopify_orders(monkeypatch, folder, block_bytes):
    monkeypatch.setattr(sources, "BLOCK_BYTES", block_bytes)
    log = read_events(EXPORTS / folder)
    assert (log.summary.columns["user"], log.summary.events, log.summary.users) == ("Email", 24, 5)
    assert log.items["categories"].count() == 0
    assert read_events(EXPORTS / folder, where="Financial Status=paid").summary.events == 22
    assert read_events(EXPORTS / folder, value_column="Total").values.sum() == 12 * 20


def test_tills_are_not_users_even_where_every_row_has_one(read_saved):
    rows = [f"{n % 3},c{n % 20}@example.com,i{n}" for n in range(60)]
    assert read_saved(["device_id,email,sku", *rows]).summary.users == 20


def test_an_empty_column_loses_to_any_rival_and_files_agree(tmp_path, save):
    header = "customer_id,email,sku,product_name"
    save([header, "7,a@example.com,,Mug"], "log/1.csv")
    save([header, *(f"NULL,{name}@example.com,,Jug" for name in "bcd")], "log/2.csv")
    log = read_events(tmp_path / "log")
    assert log.events["user_id", "item_id"].rows()[:2] == [("a@example.com", "Mug"), ("b@example.com", "Jug")]


def test_a_person_beats_a_session_only_where_both_are_full(read_saved):
    rows = [f"p{n % 2},s{n % 4},i{n}" for n in range(8)]
    assert read_saved(["personId,sessionId,contentId", *rows]).summary.columns["user"] == "personId"
    with pytest.raises(InputError, match="--user-column"):
        read_saved(["personId,sessionId,contentId", *rows, "NA,s5,i1", "NA,s6,i1"])


def test_a_read_that_loses_most_rows_to_our_choice_is_in_doubt(read_saved):
    lines = ["customer,item", "a,1", ",2", ",3"]
    summary = read_saved(lines).summary
    assert summary.doubt == summary.hints[0]
    assert all(part in summary.doubt for part in ("67%", "'customer'", "--user-column customer"))
    summary = read_saved(lines, user_column="customer").summary
    assert (summary.doubt, "'customer'" in summary.hints[0]) == (None, True)


def test_any_orders_later_lines_take_the_customer_from_its_first(read_saved):
    lines = ["Order No,Customer,Date,SKU", "1,ann,2025-01-15,a", "1,,,b", "2,,2025-01-16,c", "2,,,d"]
    assert read_saved(lines).events["user_id", "item_id"].rows() == [("ann", "a"), ("ann", "b")]


def test_shopify_products():
    items = by_id(read_events(EXPORTS / "shopify-products").items)
    variant = items["TEE-M"]
    assert (variant.title, variant.categories, variant.attributes["Vendor"]) == (
        "Harbour Tee",
        ("Shirts",),
        "Acme",
    )
    assert [item_id for item_id, item in items.items() if not item.available] == ["BAG-1"]


def test_ga4_categories_are_the_items_and_not_the_devices():
    log = read_events(EXPORTS / "ga4")
    assert log.summary.columns["categories"] == "items.item_category"
    assert by_id(log.items)["TEE-M"].categories == ("Apparel",)


def test_a_column_that_varies_within_an_item_does_not_describe_it(read_saved):
    rows = [f"u{n},i{n % 4},{('mobile', 'desktop', 'tablet')[n % 3]},g{n % 2}" for n in range(48)]
    log = read_saved(["user,item,category,department", *rows])
    assert log.items["categories"].to_list() == [["g0"], ["g1"], ["g0"], ["g1"]]


@pytest.mark.parametrize("name", ["feed.tsv", "feed.xml"])
def test_a_merchant_feed_has_one_id_with_or_without_a_log(name):
    feed = EXPORTS / "merchant-feed" / name
    items = by_id(read_items(feed))
    assert items == by_id(read_events(feed.with_name("log.csv"), items=feed).items)
    assert [item_id for item_id, item in items.items() if not item.available] == ["TEE-M"]
    assert items["BAG-1"].title == 'Canvas Bag 12" wide'


def test_an_atom_feed_of_one_entry_and_xml_that_is_refused(save):
    entry = "<entry><g:id>7</g:id><title>Mug</title><g:price>4.50 GBP</g:price><tags><tag>Tea</tag></tags></entry>"
    feed = f'<feed xmlns="a" xmlns:g="g"><link rel="self" href="x"/>{entry}</feed>'
    assert read_items(save(feed, "a.xml")).rows() == [("7", "Mug", ["Tea"], None, '{"price":4.5}')]
    for content in (feed[:-3], f'<?xml version="1.0"?><!DOCTYPE feed [<!ENTITY a "b">]>{feed}'):
        with pytest.raises(InputError, match="not XML that can be read"):
            read_items(save(content, "a.xml"))


def test_a_feed_may_hold_html(save):
    item = "<item><id>7</id><title>Mug</title><body><![CDATA[<table></table>]]></body></item>"
    feed = f'<?xml version="1.0"?>\n<!-- Made at night -->\n<rss><channel>{item}</channel></rss>'
    assert as_items(read_items(save(feed, "a.xml")))[0].attributes == {"body": "<table></table>"}


def test_commas_part_categories_only_where_the_parts_recur(save):
    assert by_id(read_events(EXPORTS / "comma-genres").items)["1"].categories == ("драмы", "комедии")
    path = save(["item;category", "1;Food, Drink & Tobacco > Tea", "2;Food, Drink & Tobacco > Jam", "3;Toys"])
    assert read_items(path)["categories"].list.len().to_list() == [1, 1, 1]
    assert read_items(path, category_separator=">")["categories"][0].to_list() == [
        "Food, Drink & Tobacco",
        "Tea",
    ]
    genres = EXPORTS / "comma-genres" / "items.csv"
    assert read_items(genres, category_separator="none")["categories"].list.len().max() == 1


@pytest.mark.parametrize(
    "cell",
    [
        '{Tea,"Hot pots"}',
        "[Tea, Hot pots]",
        "['Tea' 'Hot pots']",
        "WrappedArray(Tea, Hot pots)",
        "List(Tea, Hot pots)",
        "('Tea', 'Hot pots')",
        "['Tea', nan, 'Hot pots']",
        '{Tea,NULL,"Hot pots"}',
    ],
)
def test_databases_lists_and_nulls(cell):
    frame = pl.DataFrame({"item": [*"abcd"], "title": ["Mug", "NULL", r"\N", None]})
    items = read_items(frame.with_columns(genres=pl.Series([cell, r"\N", "NULL", "{}"])))
    assert items["categories"].to_list() == [["Tea", "Hot pots"], None, None, []]
    assert items["title"].to_list() == ["Mug", None, None, None]


@pytest.mark.parametrize("item_column", [None, "properties.product_id", "properties.products.product_id"])
@pytest.mark.parametrize("typed", [False, True])
def test_segment_gives_views_and_order_lines_together(item_column, typed):
    path = EXPORTS / "segment" / "events.jsonl"
    log = read_events(pl.read_ndjson(path) if typed else path, item_column=item_column)
    assert log.summary.types == {"Order Completed": 12, "Product Added": 6, "Product Viewed": 6}
    assert by_id(log.items)["p3"].title == "Wool Cap"


@pytest.mark.parametrize("typed", [False, True])
def test_any_list_of_objects_opens_by_its_dotted_name(save, typed):
    path = save(
        jsonl([{"user": "a", "items": [{"id": 1}], "cart": {"entries": [{"ref": "x"}, {"ref": "y"}]}}]),
        "a.jsonl",
    )
    log = read_events(pl.read_ndjson(path) if typed else path, item_column="cart.entries.ref")
    assert log.events["item_id"].to_list() == ["x", "y"]


def test_spark_escapes_quotes_with_a_backslash():
    log = read_events(EXPORTS / "spark" / "out")
    assert log.summary.events == 12
    assert log.items["title"].to_list() == ['Monitor 27" matte', "Enamel Mug", "Cable, 2 m", 'The "Big" Bag']


def test_gorse_hides_an_item_and_every_column_is_accounted_for():
    log = read_events(EXPORTS / "gorse")
    assert log.items["available"].to_list() == [True, True, False, True]
    assert "value" not in log.events.columns
    for attributes in (None, "none"):
        notes = " ".join(read_events(EXPORTS / "gorse", attributes=attributes).summary.notes)
        assert all(name in notes for name in ("IsHidden", "Timestamp", "Labels.topics", "Comment"))


def test_a_films_status_is_not_its_availability(save):
    items = as_items(read_items(save(["id,title,status,published", "1,Up,Released,2009"])))
    assert (items[0].available, items[0].attributes) == (None, {"status": "Released", "published": 2009})


@pytest.mark.parametrize(("guests", "hints"), [(4, 1), (1, 0)])
def test_a_guest_placeholder_is_noticed_in_a_small_log(read_saved, guests, hints):
    lines = [{"product_id": 1}, {"product_id": 2}]
    orders = [{"customer_id": user, "line_items": lines} for user in [0] * guests + [1, 2, 3, 4, 5, 6]]
    found = read_saved(json.dumps(orders), "orders.json").summary.hints
    assert ["--where 'customer_id!=0'" in hint for hint in found] == [True] * hints


def test_woocommerces_guests_get_the_test_that_drops_them():
    flags = {"item_column": "line_items.product_id", "time_column": "date_created_gmt"}
    whole = read_events(EXPORTS / "woocommerce-guests", **flags)
    (hint,) = whole.summary.hints
    assert "--where 'customer_id!=0'" in hint
    members = read_events(EXPORTS / "woocommerce-guests", where="customer_id!=0", **flags)
    assert members.events.equals(whole.events.filter(pl.col("user_id") != "0"))


def test_json_lines_keep_numbers_as_written_whichever_way_they_are_read(read_saved):
    ids = ["1.10", "1.1", "1e3", "-0", "12345678901234567890123", "9007199254740993", "true"]
    lines = [f'{{"user": "a", "note": "\\"item\\": 1.50", "item": {item}}}' for item in ids]
    for blank in ([], [""]):
        assert read_saved([*blank, *lines], "a.jsonl").events["item_id"].to_list() == ids


def test_tenants_are_not_users(read_saved):
    rows = [f"{n % 2},c{n // 2}@example.com,i{n}" for n in range(20)]
    assert read_saved(["client_id,email,sku", *rows]).summary.users == 10


@pytest.mark.parametrize("block_bytes", [17, sources.BLOCK_BYTES])
def test_later_lines_may_lack_the_orders_number_too(read_saved, monkeypatch, block_bytes):
    monkeypatch.setattr(sources, "BLOCK_BYTES", block_bytes)
    lines = [
        "Order Reference,Customer,Date,SKU",
        "S1,ann,2025-01-15,a",
        ",,,b",
        ",,,c",
        "S2,bob,2025-01-16,d",
    ]
    assert read_saved(lines).events["user_id"].to_list() == ["ann", "ann", "ann", "bob"]
    for others in ([",,2025-01-15,b", ",,2025-01-15,c"], [",,,Total"]):
        assert read_saved([*lines[:2], lines[-1], *others]).events["item_id"].to_list() == ["a", "d"]


def test_variants_take_their_products_fields_but_events_do_not(save, read_saved):
    path = save(["product_id,title,status,sku", "1,Tee,pending,s", "1,,,m", "2,Bag,active,b"], "items.csv")
    assert read_items(path, item_column="sku")["title", "available"].rows()[:2] == [("Tee", False)] * 2
    assert read_saved(["product_id,user", "1,ann", "1,", "2,bob"]).summary.skipped == {"no user": 1}


def test_an_item_that_was_renamed_keeps_a_title(read_saved):
    rows = [f"u{n},i{n % 20},{'Old' if n < 180 else 'New'} {n % 20}" for n in range(400)]
    assert read_saved(["user,item,title", *rows]).items["title"][0] == "New 0"


def test_googles_fields_beat_the_feeds_own(save):
    entry = (
        '<g:id>7</g:id><id>tag:shop,2025:7</id><title>Mug</title><g:title>Mug</g:title><category term="Tea"/>'
    )
    spaces = 'xmlns="http://www.w3.org/2005/Atom" xmlns:g="http://base.google.com/ns/1.0"'
    feed = save(f"<feed {spaces}><entry>{entry}</entry></feed>", "a.xml")
    assert read_items(feed).rows() == read_items(save(["g:id,g:title,category", "7,Mug,Tea"])).rows()
    assert read_items(feed).rows() == [("7", "Mug", ["Tea"], None)]


def test_genres_that_never_stand_alone_are_split(save):
    path = save(["item;genres", "1;Action, Drama", "2;Comedy, War", "3;Action, War", "4;Comedy, Drama"])
    assert read_items(path)["categories"][0].to_list() == ["Action", "Drama"]


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("Published", "1", "-1"),
        ("Published", "1.0", "0.0"),
        ("availability", "https://schema.org/InStock", "OUT_OF_STOCK"),
        ("Published on online store", "TRUE", "FALSE"),
        ("Product Visible?", "Y", "N"),
        ("inventory", "InStock", "OutOfStock"),
    ],
)
def test_vendors_words_for_availability(save, column, yes, no):
    path = save([f"sku,title,{column}", f"a,A,{yes}", f"b,B,{no}", "c,C,None"])
    assert read_items(path)["available"].to_list() == [True, False, None]


def test_one_unknown_status_does_not_void_its_column_in_silence(save, read_saved):
    items = save(["sku,title,status", "a,A,active", "b,B,archived", "c,C,coming soon"], "items.csv")
    (hint,) = read_saved(["user,item", "u,a"], items=items).summary.hints
    assert "'coming soon' is neither true nor false" in hint


def test_a_list_that_the_flag_opens_joins_the_single_items(read_saved):
    records = [
        {"user": "a", "data": {"sku": "x"}},
        {"user": "a", "data": {"cart": [{"sku": "y"}, {"sku": "z"}]}},
    ]
    log = read_saved(jsonl(records), "a.jsonl", item_column="data.cart.sku")
    assert log.events["item_id"].to_list() == ["x", "y", "z"]


@pytest.mark.parametrize(
    "listed", [lambda nodes: {"nodes": nodes}, lambda nodes: {"edges": [{"node": n} for n in nodes]}]
)
@pytest.mark.parametrize("line", [lambda item: {"sku": item}, lambda item: {"product": {"id": item}}])
def test_a_graphql_reply_is_read_through_its_wrappers(read_saved, listed, line):
    orders = [
        {
            "createdAt": f"2025-01-1{day}T10:00:00Z",
            "customer": {"id": user},
            "lineItems": listed([*map(line, items)]),
        }
        for day, (user, items) in enumerate([("ann", "xy"), ("bob", "z")])
    ]
    reply = {
        "data": {"shop": {"orders": listed(orders) | {"pageInfo": {"hasNextPage": False}}}},
        "extensions": {},
    }
    for log in (read_saved(json.dumps(reply), "orders.json"), read_saved(jsonl(orders), "orders.jsonl")):
        assert log.events["user_id", "item_id"].rows() == [("ann", "x"), ("ann", "y"), ("bob", "z")]


def test_a_woocommerce_variation_takes_what_it_lacks_from_its_parent(save):
    lines = [
        "ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Categories,Parent",
        "12,variation,tee-m,Tee - M,1,visible,0,,tee",
        r'11,variable,tee,Tee,1,visible,1,"Shirts, Sale\, summer",',
        "13,variation,tee-l,Tee - L,1,visible,1,,id:11",
        "14,variable,cap,Cap,0,visible,1,Hats,",
        "15,variation,cap-s,Cap - S,1,visible,1,,cap",
        "16,simple,mug,Mug,1,visible,1,,",
    ]
    shirts = ["Shirts", "Sale, summer"]
    assert read_items(save(lines), item_column="SKU")["title", "categories", "available"].rows() == [
        ("Tee - M", shirts, False),
        ("Tee", shirts, True),
        ("Tee - L", shirts, True),
        ("Cap", ["Hats"], False),
        ("Cap - S", ["Hats"], False),
        ("Mug", None, True),
    ]


@pytest.mark.parametrize("odd", [{}, {"properties.sku": "b"}, {"properties": {"sku": {"$oid": "b"}}}])
def test_nested_json_lines_read_the_same_however_a_path_is_written(read_saved, odd):
    records = [
        {"user": "u", "properties": {"sku": 1.5}},
        {"user": "u", **(odd or {"properties": {"sku": "b"}})},
    ]
    lines = [line.replace("1.5", "1.50") for line in jsonl(records)]
    assert read_saved(lines, "a.jsonl").events["item_id"].to_list() == ["1.50", "b"]


def test_woocommerces_products_from_its_api_go_by_id_where_none_has_a_sku(save):
    tee = {"id": 1, "name": "Tee", "sku": "", "parent_id": 0, "categories": [{"id": 9, "name": "Shirts"}]}
    products = [tee, tee | {"id": 2, "parent_id": 1, "categories": []}, tee | {"id": 3, "categories": []}]
    items = read_items(save(json.dumps(products), "products.json"))
    assert items["item_id", "categories"].rows() == [("1", ["Shirts"]), ("2", ["Shirts"]), ("3", [])]


def test_a_count_of_stock_stays_an_attribute(save):
    items = as_items(read_items(save(["sku,title,inventory", "a,A,1", "b,B,0"])))
    assert [(item.available, item.attributes["inventory"]) for item in items] == [(None, 1), (None, 0)]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["Shop All;Tops", "Shop All;Hats"], ["Shop All", "Tops"]),
        (["Home/Gear,Home/Gear/Bags", "Home/Gear,Home/Men"], ["Home/Gear", "Home/Gear/Bags"]),
        (["1,000 pieces", "1,500 pieces"], ["1,000 pieces"]),
    ],
)
def test_lists_without_spaces_are_split_though_only_their_first_part_recurs(cells, first):
    assert (
        read_items(pl.DataFrame({"sku": ["a", "b"], "category": cells}))["categories"][0].to_list() == first
    )


def test_variants_may_lack_their_products_id_too(save):
    lines = ["Product ID,Title,SKU,Visible", "p1,Tee,s,No", ",,m,", ",,l,", "p2,Cap,c,Yes"]
    items = read_items(save(lines), item_column="SKU")
    assert items["title", "available"].rows() == [*[("Tee", False)] * 3, ("Cap", True)]


def test_googles_category_counts_where_the_shop_gives_none(save):
    lines = ["id,title,google_product_category,product_type", "a,Tee,Apparel,", "b,Cap,Apparel,"]
    assert read_items(save(lines))["categories"].to_list() == [["Apparel"]] * 2


def test_googles_own_id_for_an_offer_is_not_taken_unasked(save):
    offer = {"id": "online:en:US:a", "offerId": "a", "contentLanguage": "en", "productTypes": ["Tops"]}
    path = save(json.dumps({"resources": [offer]}), "products.json")
    with pytest.raises(InputError, match=r"'offerId'.*--item-column"):
        read_items(path)
    assert read_items(path, item_column="offerId")["item_id", "categories"].rows() == [("a", ["Tops"])]


@pytest.mark.parametrize(
    "record",
    [
        {"domain_userid": "u", "ti_sku": "a", "ti_name": "Tee", "page_title": "Shop"},
        {"visitorId": "u", "productDetails": [{"product": {"id": "a", "title": "Tee"}}]},
    ],
)
def test_other_trackers_events(read_saved, record):
    log = read_saved(jsonl([record]), "events.jsonl")
    assert log.events["user_id", "item_id"].rows() == [("u", "a")]
    assert log.items["title"].to_list() == ["Tee"]


@pytest.mark.parametrize(("odd", "doubt"), [("'00123", "a spreadsheet's formatting"), ("Total", "totals")])
def test_an_item_files_doubtful_ids_are_pointed_at(save, read_saved, odd, doubt):
    log = read_saved(["user,item", "u,a"], items=save(["sku,title", "a,Tee", f"{odd},"], "items.csv"))
    assert log.items["item_id"].to_list() == ["a", odd]
    assert [doubt in hint for hint in log.summary.hints] == [True]
