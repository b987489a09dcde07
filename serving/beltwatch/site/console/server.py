"""Listens for the console's connections."""

import ssl
import threading

import uvicorn
from fastapi import FastAPI

from beltwatch.common.errors import UserError
from beltwatch.service.connections import listen
from beltwatch.service.http_server import HttpServer
from beltwatch.site.settings import Http


def serve_in_background(app: FastAPI, http: Http) -> str:
    """Returns its address."""
    config = uvicorn.Config(
        app,
        log_config=None,  # its errors go to the site's log
        log_level="error",
        proxy_headers=False,
        ws="none",
        ssl_certfile=http.certificate,
        ssl_keyfile=http.key,
    )
    try:
        config.load()
    except ssl.SSLError:
        raise UserError(f"{http.certificate}: give a PEM certificate, and its key.") from None
    listening = listen(http.host, http.port, "http.port")
    threading.Thread(target=HttpServer(config).run, args=([listening],), daemon=True).start()
    return http.url
