"""The usual names of columns. For each role they come in tiers, and an earlier tier wins."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_ID = "(ids?|uuid|guid|key|no|nr|num|number|code|ref|hash|idx)"
_PEOPLE = "(user|customer|visitor|session)"
_OTHER_PEOPLE = (
    "(cust|client|member|shopper|buyer|reviewer|account|subscriber|reader|viewer|listener|player|person)"
)
_THINGS = (
    "(item|product|prod|article|movie|film|video|book|track|song|content|listing|game|goods|news|course|"
    "recipe|anime)"
)
_OCCASIONS = (
    "(event|order|invoice|purchase|transaction|trans|sale|click|view|visit|interaction|action|activity|rating|"
    "review|watch|play|log)"
)
_UNIT = "(utc|gmt|local|s|sec|seconds|ms|millis|milliseconds|us|micros|ns|unix|epoch)?"

TIERS: dict[str, tuple[str, ...]] = {
    "user": (
        f"{_PEOPLE}{_ID}?|{_OTHER_PEOPLE}{_ID}|uid|(userpseudo|fullvisitor|anonymous|distinct|domainuser)id",
        f"{_OTHER_PEOPLE}|customeruniqueid|(device|cookie|profile|visit|household|contact){_ID}|usersession|sid"
        "|(kunde|kunden|benutzer|nutzer|cliente|usuario|utilisateur|klant)(id|nr|nummer)?"
        "|id(user|customer|client|cliente|usuario)|(用户|客户|会员)(id|编号)?",
        f"({_PEOPLE}|billing|buyer)?email(address)?",
        f"({_PEOPLE}|{_OTHER_PEOPLE})name|login",
    ),
    "item": (
        # Amazon's reviews have both, and its item files go by the parent.
        "parentasin",
        f"{_THINGS}{_ID}|({_THINGS}|lineitem|variant)?sku{_ID}?|stock{_ID}|asin|iid",
        f"(variant|variation|business|artist|post|offer|part){_ID}|isbn(10|13)?|ean|upc|gtin|barcode"
        "|(artikel|produkt|producto|produit|articulo)(id|nr|nummer)?|id(item|product|produit|producto)"
        "|(商品|物品|产品)(id|编号)?",
        _THINGS,
        f"({_THINGS}|lineitem)(name|title)",
        "itemdescription",
    ),
    "time": (
        f"unixreviewtime|(event|unix)?(timestamp|datetime|ts|tstamp){_UNIT}|(event|unix|epoch)time{_UNIT}"
        f"|(epoch|unix){_UNIT}|occurred(at|on)|derivedtstamp",
        f"time{_UNIT}|{_OCCASIONS}(timestamp|datetime|time|ts){_UNIT}|dateandtime|datehourandminute",
        f"{_OCCASIONS}(date|day|dt){_UNIT}|(ordered|purchased|viewed|clicked|rated|watched|played|visited)(at|on)"
        f"|dateof{_OCCASIONS}|date{_UNIT}|(order|date)?created(at|on|date|time)?{_UNIT}"
        "|when|tdat|datum|zeit|zeitpunkt|zeitstempel|fecha|时间|时间戳|日期",
    ),
    "type": (
        "(event|action|interaction|behaviou?r|activity|feedback)(type|name)",
        "event|action|interaction|behaviou?r|activity",
        "type",
    ),
    "title": (
        f"({_THINGS}|lineitem)s?(title|name)",
        "title",
        "name|displayname|label|titel|titre|bezeichnung|artikelname|商品名称",
        _THINGS,
        f"{_THINGS}?(description|desc)",
    ),
    "categories": (
        f"{_THINGS}?(categories|genres)",
        f"{_THINGS}?(category|genre)(name|names|code|l1)?|kategorie|categorie|categoria",
        "maincategory|(product|item)(types?|group)(name)?|class|department|categoryids?|tags|attributes",
        "googleproductcategory",
    ),
    "available": ("(is)?available|availability", "(is)?instock|stockstatus"),
    "status": ("(product|item|post)?status", "inventory(status)?"),
    "published": ("(is|product)?(published|active|enabled|visible|forsale)(ononlinestore)?|visibility",),
    "hidden": ("(is)?(hidden|deleted|archived|disabled|discontinued|outofstock|soldout)",),
    "value": (
        "(item|line|lineitem|product)revenue|(line|lineitem|row)(total|value|amount)|salesvalue",
        "value|revenue",
    ),
    "group": (
        f"(order|invoice|receipt|transaction|basket|bestell)({_ID}|name|reference|nummer)?|incrementid",
        "name",
    ),
    "family": (f"(url)?handle{_ID}?", f"(product|parent|itemgroup){_ID}"),
    "parent": (f"parent(sku|{_ID})?",),
    "id": ("id", "handle|code|key|guid|objectid"),
    "clock": (f"{_OCCASIONS}?(time|timeofday|clock|hour){_UNIT}|uhrzeit|zeit|heure|hora|时间",),
    "quantity": ("(item|lineitem|order|product)?(quantity|qty)(ordered)?|menge",),
    "step": ("day|week|step|position|rank|seq|sequence|timeframe|ordernumber|year",),
    "rating": ("rating|overall|stars",),
}
_LAST_RESORT = 10
_WEAK = ("status", "published", "hidden", "value", "group", "family", "parent")
"""Words that are as often values, and so do not show a row to be a header."""
_VENDOR_NAMES = {
    # A column that only this vendor's file has, and the usual names for those that it names in its own way.
    **{mark: {"Type": "product_type"} for mark in ("Variant SKU", "URL handle")},  # Shopify's products
    "date_created_gmt": {"date_created": "", "date_created_gmt": "date_created"},  # WooCommerce's orders
    "contentLanguage": {"offerId": "sku"},  # Google Merchant's API
    "ti_sku": {"ti_sku": "sku", "ti_name": "item_name", "ti_category": "item_category"},  # Snowplow
}
_VENDOR_SEPARATORS = {"visibilityincatalog": ","}  # WooCommerce's products
_YES = (
    "true t yes y 1 1.0 wahr ja instock available availablefororder limitedavailability preorder backorder "
    "onbackorder active enabled publish published visible"
)
_NO = (
    "false f no n 0 0.0 -1 falsch nein outofstock unavailable soldout discontinued "
    "inactive disabled archived draft unlisted private trash deleted hidden pending expired"
)
NO_WORDS = _NO.split()
STOCK_WORDS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(NO_WORDS, False)
_ELSEWHERE = (
    "context|device|page|geo|user|customer|billing|shipping|traffic|campaign|session|app|browser|traits|"
    r"referrer|event$"
)
_LINE_PREFIX = re.compile(r"(?i)(.*\b(line ?_?items?|items|products|lines)[. _])")
_OWN_TO_LINE = re.compile("^lineitem|^variant|total|amount|revenue|value|qty|quantity")
_NOT_THE_EVENTS_TIME = re.compile(
    "birth|dob|releas|publish|regist|signup|join|expir|ship|deliver|due|update|modif|cancel|fulfil|since|launch"
)


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Return a name without case, punctuation, a unit in brackets, Google's prefix or RecBole's type."""
    name = unicodedata.normalize("NFKC", name).casefold()
    name = re.sub(r"^g:|:(token|float)(_seq)?\s*$|(?<=.)[(\[].*[)\]]\s*$", "", name)
    return "".join(filter(str.isalnum, name))


@lru_cache(maxsize=4096)
def role_rank(role: str, name: str) -> float | None:
    """Return how well a name fits a role, lowest first. The last part of a dotted path fits a little less."""
    for tier, pattern in enumerate(TIERS[role]):
        if re.fullmatch(pattern, name_key(name)):
            return tier
        if "." in name and re.fullmatch(pattern, name_key(name.rpartition(".")[2])):
            return tier + 0.5
    # GraphQL has no product_id, only lineItems.product.id.
    is_path_to_id = role in ("user", "item") and re.search(r"\..+\.id$", name)
    return _LAST_RESORT if is_path_to_id and fits(role, "_".join(name.split(".")[-2:])) else None


def fits(role: str, name: str) -> bool:
    return role_rank(role, name) is not None


@lru_cache(maxsize=64)
def usual_names(columns: tuple[str, ...]) -> list[str]:
    renamed = {
        old: new for mark, names in _VENDOR_NAMES.items() if mark in columns for old, new in names.items()
    }
    return [renamed.get(name, name) for name in columns]


def category_separator(columns: Sequence[str], position: int) -> str | None:
    """Return what parts the categories in a cell, if the file's layout says so."""
    if columns[position].endswith(":token_seq"):
        return " "
    return next(filter(None, map(_VENDOR_SEPARATORS.get, map(name_key, columns))), None)


def may_describe(name: str, item: str, columns: Sequence[str]) -> bool:
    """Tell by its name whether a log's column may be about the item whose id is in the column `item`."""
    path, _, own = name.rpartition(".")
    line = _LINE_PREFIX.match(item)
    if line and not name.startswith(line[1]):
        return False
    if path and path == item.rpartition(".")[0]:
        return True
    # A bare "name" is the customer's or the order's, and a review's "title" is the review's.
    is_reviews = {"parentasin", "reviewtext", "reviewerid", "reviewid"} & set(map(name_key, columns))
    is_unsure = name_key(own) in ("name", "displayname", "label", *(["title"] if is_reviews else []))
    return names_a_thing(name) or not (is_unsure or re.search(rf"(^|\.)({_ELSEWHERE})", path.lower()))


def names_a_thing(name: str) -> bool:
    return any(re.match(f"(line)?{_THINGS}", name_key(part)) for part in name.split(".")[-2:])


def is_session(key: str) -> bool:
    return re.fullmatch(f"(user)?(session|visit){_ID}?|sid", key) is not None


def role_of(name: str) -> str | None:
    return next((role for role in TIERS if role not in _WEAK and fits(role, name)), None)


def is_another_time(name: str) -> bool:
    """Tell the dates in a log that are not when the event happened."""
    return _NOT_THE_EVENTS_TIME.search(name_key(name)) is not None


def may_be_duration(name: str) -> bool:
    return re.match("(watch|play|view|visit)time", name_key(name)) is not None


def is_code(name: str) -> bool:
    """Tell the columns whose long numbers are not Unix times."""
    return re.search(f"({_ID}|sku|phone|order|invoice|{_PEOPLE})$", name_key(name)) is not None


def is_basket(name: str) -> bool:
    return bool(re.fullmatch("(line|order)?items|(order)?lines|product(s|details)|events", name_key(name)))


@lru_cache(maxsize=4096)
def opens_as_rows(path: str, item_column: str | None) -> bool:
    """Tell whether a list of objects gives a row for each."""
    return is_basket(path.rpartition(".")[2]) or (item_column or "").startswith(f"{path}.")


def is_own_to_line(name: str) -> bool:
    """Tell the columns that a row must not take from its group: its item, and money that would count twice."""
    return role_rank("item", name) in (0, 1, 2) or _OWN_TO_LINE.search(name_key(name)) is not None
