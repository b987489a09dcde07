"""Listens for the console's connections."""

import socket
import ssl
import threading

import uvicorn
from fastapi import FastAPI

from beltwatch.common.errors import UserError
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
        family = socket.AF_INET6 if ":" in http.host else socket.AF_INET
        listening = socket.create_server((http.host, http.port), family=family)
    except ssl.SSLError:
        raise UserError(f"{http.certificate}: give a PEM certificate, and its key.") from None
    except OSError as error:
        raise UserError(
            f"cannot listen on {http.host}:{http.port}: {error.strerror}. Set another http.port."
        ) from None
    threading.Thread(target=uvicorn.Server(config).run, args=([listening],), daemon=True).start()
    return http.url
