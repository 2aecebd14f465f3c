"""The ids that appear in paths, with examples that work on the generated shop."""

from typing import Annotated

from fastapi import Path

from dht4rec.service.schemas import PathId

UserId = Annotated[PathId, Path(description="Percent-encoded.", examples=["1"])]
VisitorId = Annotated[PathId, Path(description="Percent-encoded.", examples=["visitor-1"])]
ItemId = Annotated[PathId, Path(description="Percent-encoded.", examples=["sku-1"])]
