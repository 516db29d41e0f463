"""Download an extract that the user names by its URL."""

from pathlib import Path, PurePosixPath

import httpx

from quietside.errors import DownloadError
from quietside.osm.library import split_name
from quietside.outbound import describe_failure, web_client
from quietside.progress import Progress


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def download_extract(url: str, folder: Path, progress: Progress) -> Path:
    try:
        path = folder / PurePosixPath(httpx.URL(url).path.replace("\\", "/")).name
        split_name(path)
        with web_client(120.0) as web, web.stream("GET", url) as reply, path.open("wb") as file:
            megabytes = int(reply.raise_for_status().headers.get("Content-Length", 0)) // 10**6
            for chunk in reply.iter_bytes(2**20):
                file.write(chunk)
                progress("Downloading, MB", reply.num_bytes_downloaded // 10**6, megabytes or None)
    except httpx.InvalidURL as error:
        raise DownloadError(f"The URL is not valid: {error}.") from error
    except httpx.HTTPError as error:
        raise DownloadError(
            f"The extract could not be downloaded from that server: {describe_failure(error)}."
        ) from error
    return path
