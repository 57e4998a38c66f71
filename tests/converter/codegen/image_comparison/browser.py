"""Runs examples/web in headless Chromium, served from localhost."""

import json
import shutil
import threading
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

from tests.support import requirements
from tests.support.compilers import run_program
from tests.support.javascript import create_package
from tests.support.rendering import read_png


@dataclass(frozen=True)
class PageCapture:
    image: np.ndarray
    state: str
    message: str
    errors: list[str]


class QuietRequestHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def capture_pages(directory, queries):
    """Open the example once per entry of `queries`, a name and its URL parameters, in one browser.

    `directory` is the server's root, and receives the example in `web/` and a screenshot `web/NAME.png`.
    """
    chromium, site = requirements.require_tool("chromium"), directory / "web"
    ignored = shutil.ignore_patterns("node_modules")
    create_package(shutil.copytree(requirements.ROOT / "examples/web", site, ignore=ignored))
    script = shutil.copy(Path(__file__).with_name("capture_pages.js"), site)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietRequestHandler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/web/"
        pages = [
            {"url": f"{url}?{urlencode(query)}", "imagePath": str(site / f"{name}.png")}
            for name, query in queries.items()
        ]
        try:
            lines = run_program("node", script, chromium, json.dumps(pages)).stdout.splitlines()
        finally:
            server.shutdown()
    return {
        name: PageCapture(read_png(site / f"{name}.png"), **json.loads(line))
        for name, line in zip(queries, lines, strict=True)
    }
