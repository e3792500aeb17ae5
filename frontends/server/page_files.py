"""The files of the browser page."""

from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.staticfiles import PathLike, StaticFiles

FOLDER = Path(__file__).with_name("page")
POLICY = (
    "default-src 'self'; media-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
"""Python's own table takes the machine's, where scripts may be text/plain, which no browser runs."""


class PageFiles(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=FOLDER)

    def file_response(self, full_path: PathLike, *arguments: Any, **keywords: Any) -> Response:
        response = super().file_response(full_path, *arguments, **keywords)
        response.headers.update(_headers(Path(full_path)))
        return response


async def index(_: Request) -> Response:
    path = FOLDER / "index.html"
    return FileResponse(path, headers=_headers(path))


def _headers(path: Path) -> dict[str, str]:
    media_type = MEDIA_TYPES.get(path.suffix, "application/octet-stream")
    # Without no-cache, a browser would keep the scripts of an older server for days.
    return {"Content-Type": media_type, "Content-Security-Policy": POLICY, "Cache-Control": "no-cache"}
