"""The flags by which import and dump find the store. Their variables are the ones that serve reads."""

from typing import Annotated

import typer

TIMEOUT_SECONDS = 30.0
"""Nobody is waiting for a page to load here, so a slow round trip is better than a failed command."""

StoreUrl = Annotated[
    str, typer.Option("--store", metavar="URL", envvar="DHT4REC_STORE", help="Redis or SQLite.")
]
StorePrefix = Annotated[
    str, typer.Option("--store-prefix", envvar="DHT4REC_STORE_PREFIX", help="What Redis keys start with.")
]
