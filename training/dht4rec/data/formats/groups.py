"""Values that belong to a row, but that an export writes elsewhere: on its group's first row, or under another name."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from dht4rec.data.columns.names import NO_WORDS, fits, is_basket, is_own_to_line, role_rank
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import LINE, Table, slot


def with_inherited(table: Table, judged: Table, is_log: bool) -> Table:
    """Shopify and others write an order's or a product's fields once, on the first of its rows."""
    key = _group_column(judged, is_log)
    if key is None:
        return table
    is_written_once = _is_written_once(judged, key)
    shared = {slot(at) for at, name in enumerate(table.columns) if not is_own_to_line(name)}

    def inherit(rows: pl.DataFrame, carried: int, report: ReadReport) -> pl.DataFrame:
        """The first `carried` rows end the chunk before, and have inherited already."""
        keys = rows[slot(key)]
        keys = keys.replace("", None).fill_null(strategy="forward") if is_written_once else keys
        follows = ((keys == keys.shift()) & ~keys.is_in(["", "0"])).fill_null(False)
        for name in shared.intersection(rows.columns) - {slot(key)}:
            is_given = rows[name] != ""
            if not (is_given & follows).any() and (is_given & follows.shift(-1)).any():
                first = pl.when(~follows).then(pl.int_range(pl.len())).forward_fill()
                rows = rows.with_columns(pl.col(name).gather(first))
                report.note(
                    f"the later rows of one {table.columns[key]!r} take their empty fields from its first.",
                    table.name,
                )
        return rows.with_columns(keys).slice(carried)

    def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
        last = None
        for chunk in table.read(sorted({*wanted, key}), report):
            rows = inherit(chunk if last is None else pl.concat([last, chunk]), int(last is not None), report)
            last = rows.tail(1) if rows.height else last
            yield rows.select(*map(slot, wanted), LINE)

    return replace(table, read=read)


def _group_column(table: Table, is_log: bool) -> int | None:
    # In a log, the rows of one product are different people's.
    roles = ["group"] if is_log else ["family", "group"]
    ranks = [
        (order, rank, at)
        for order, role in enumerate(roles)
        for at, name in enumerate(table.columns)
        if (rank := role_rank(role, name)) is not None
        and (len(table.sampled(at)) > table.sample.height / 2 or _is_written_once(table, at))
    ]
    return min(ranks)[-1] if ranks else None


def _is_written_once(table: Table, key: int) -> bool:
    """Magento and Odoo leave out the order's number too, and Squarespace the product's. A row with no order but
    a time is an event of its own, and one with no product but a title is an item of its own."""
    has_variants = fits("family", table.columns[key]) and any("sku" in name.lower() for name in table.columns)
    heads = [
        slot(at) for at, name in enumerate(table.columns) if fits("title" if has_variants else "time", name)
    ]
    # One such row is more likely the totals at the foot.
    if not heads or not 0 < len(table.sampled(key)) < table.sample.height - 1:
        return False
    given = table.sample.select(pl.col(slot(key), *heads).fill_null("") != "")
    return bool(given.select((pl.col(slot(key)) == pl.any_horizontal(heads)).all()).item())


def with_parents(table: Table) -> Table:
    """In WooCommerce's item file, a variation names its parent's row by SKU or as id:123, and leaves fields to it."""

    def named(*roles: str) -> list[int]:
        return [
            at for role in roles for at, name in enumerate(table.columns) if role_rank(role, name) in (0, 1)
        ]

    parent, ids, states = named("parent")[:1], named("item", "id"), named("status", "published")

    def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
        rows = pl.concat(list(table.read(sorted({*wanted, *parent, *ids}), report)))
        row_of = {key: row for at in ids for row, key in enumerate(rows[slot(at)]) if key and key != "0"}
        found = [row_of.get((key or "").removeprefix("id:")) for key in rows[slot(*parent)]]
        if set(found) - {None}:
            report.note(f"a row takes its empty fields from its {table.columns[parent[0]]!r}.", table.name)
        for at in {at for at in wanted if not is_own_to_line(table.columns[at])} - {*ids, *parent}:
            own, above = rows[slot(at)], rows[slot(at)].gather(pl.Series(found, dtype=pl.UInt32))
            is_lacking = own.fill_null("").is_in(["", "[]"]) & above.is_not_null()
            # What is not published takes its variations with it.
            is_withdrawn = above.str.to_lowercase().is_in(NO_WORDS if at in states else []).fill_null(False)
            rows = rows.with_columns(above.zip_with(is_withdrawn | is_lacking, own))
        yield rows.select(*map(slot, wanted), LINE)

    return replace(table, read=read) if parent and ids and table.sample.height else table


def with_twins_joined(table: Table, item_column: str | None) -> Table:
    """One stream has `properties.product_id` in a view and `properties.products.product_id` in an order."""
    positions = {name: at for at, name in enumerate(table.columns)}
    twins: dict[int, tuple[int, int]] = {}
    *above, last = (item_column or "").split(".")
    opened = above[-1:] if ".".join([*above[:-1], last]) in positions else []
    for name, inner in positions.items():
        *path, own = name.split(".")
        around = [step for step in path if not is_basket(step) and step not in opened]
        outer = positions.get(".".join([*around, own]), inner)
        if outer != inner and table.sample.drop_nulls([slot(inner), slot(outer)]).is_empty():
            twins[inner] = twins[outer] = inner, outer

    copies = frozenset(table.columns[inner] for inner, _ in twins.values())
    return table.computing({at: pl.coalesce(map(slot, pair)) for at, pair in twins.items()}, copies=copies)
