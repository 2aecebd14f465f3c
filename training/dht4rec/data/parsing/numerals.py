"""Numbers as people write them: 1,234.5 or 1.234,5, with a currency, or negative in brackets."""

import polars as pl

from dht4rec.data.parsing.shapes import NO_NUMBER

_POINT = r"^[-+]?(?:(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$"
_COMMA = r"^[-+]?(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]+)?(?:[eE][-+]?[0-9]+)?$"
_CURRENCIES = (
    "USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|BGN|RUB|UAH|TRY|ILS|AED|SAR|EGP|ZAR|NGN|KES|"
    "INR|PKR|IDR|MYR|SGD|THB|VND|PHP|HKD|TWD|KRW|BRL|MXN|ARS|CLP|COP|PEN|usd|eur|gbp|"
    r"[A-Z]{0,3}\p{Sc}|(?:[kK]r|Fr|Rs|Rp|\u0440\u0443\u0431)\.?|zł|Kč|Ft|lei|TL|RM|円|元|원"
)


def parse_numbers(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the likelier reading and the other, null for what is no number.

    They differ only where a value like 1,234 is in a column that never shows which mark is the decimal one.
    """
    plain = texts.cast(pl.Float64, strict=False).fill_nan(None)
    if plain.null_count() == texts.null_count():
        return plain, plain
    texts = texts.str.normalize("NFKC").str.replace("\u2212", "-")
    # Where these currencies are at home, a comma is no decimal mark.
    groups_by_comma = texts.str.contains(r"^\W*[$£¥₩₹].*,|,.*[円元원]").any()
    texts = (
        texts.str.replace(rf"^([-+(\s]*)(?:{_CURRENCIES})\s*-\s*$", "0")  # a spreadsheet's accounting zero
        .str.replace(rf"^([-+(\s]*)(?:{_CURRENCIES})|(?:{_CURRENCIES})([-)\s]*)$", "${1}${2}")
        .str.replace_all(r"[\s'\u2019\p{Sc}]|[.,][-\u2013]$", "")
        .str.replace(r"^\((.+)\)$|^([^-]+)-$", "-${1}${2}")
    )
    point = _reading(texts, _POINT, ",")
    comma = _reading(texts, _COMMA, ".")
    shows_point = (point.is_not_null() & comma.is_null()).any()
    shows_comma = (comma.is_not_null() & point.is_null()).any()
    point, comma = point.fill_null(comma), comma.fill_null(point)
    if shows_point != shows_comma or (groups_by_comma and not shows_comma):
        return (comma, comma) if shows_comma else (point, point)
    return point, comma


def clear_numbers(texts: pl.Series, most: float) -> pl.Series:
    """Return null for what is no number, reads in two ways, or lies further from 0 than `most`."""
    numbers, otherwise = parse_numbers(texts.set(texts.str.contains(NO_NUMBER), None))
    return numbers.set(~((numbers == otherwise) & (numbers.abs() <= most)).fill_null(False), None)


def _reading(texts: pl.Series, pattern: str, grouping: str) -> pl.Series:
    digits = texts.str.replace_all(grouping, "", literal=True).str.replace(",", ".", literal=True)
    return digits.cast(pl.Float64, strict=False).set(~texts.str.contains(pattern).fill_null(False), None)
