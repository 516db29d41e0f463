"""The map and the API's documentation. Both work without the internet."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_WEB_DIR = Path(__file__).parents[1] / "web"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: https://tile.openstreetmap.org;"
    " style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "Referrer-Policy": "strict-origin",
}


def add_pages(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def map_page() -> FileResponse:
        return FileResponse(_WEB_DIR / "index.html", headers=_HEADERS)

    @app.get("/docs", include_in_schema=False)
    async def docs_page() -> FileResponse:
        return FileResponse(_WEB_DIR / "docs.html", headers=_HEADERS)

    app.mount("/web", StaticFiles(directory=_WEB_DIR))
