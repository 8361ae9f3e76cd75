"""Serve the page on the loopback address, with no request to or from anywhere else."""

import os
import socket
import threading
import warnings
import webbrowser
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from modalsim.errors import InputError, check_whole
from modalsim.live.controls import Controls

HOST = "127.0.0.1"
_SOLARA = {
    "SOLARA_APP": "modalsim.live.view",
    "SOLARA_MODE": "production",  # In development it reports to its makers, and watches files.
    "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false",
    "SOLARA_ASSETS_PROXY": "true",  # Else, in VS Code's terminal, scripts come from the internet.
    "SOLARA_THEME_SHOW_BANNER": "false",
    "SOLARA_CHECK_HOOKS": "off",  # It warns of Mesa 3.3's own components.
}


def serve(environment: str, settings: Mapping[str, Any], port: int, browser: bool) -> None:
    """Run until interrupted. Port 0 takes any free one."""
    if not all(map(find_spec, ("altair", "solara", "uvicorn"))):
        raise InputError("The live view needs an extra: pip install 'modalsim[live]'")
    import uvicorn

    controls = Controls(environment, settings)
    with _listen(check_whole("port", port, 0, 65535)) as listener:
        port = listener.getsockname()[1]
        config = uvicorn.Config(_private(_app(controls), port), log_level="warning")
        url = f"http://{HOST}:{port}"
        print(f"Watching {environment} at {url} (Ctrl-C stops it)", flush=True)
        if browser:  # Opening one may not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {error}. Choose another --port.") from None


def _app(controls: Controls) -> Any:
    os.environ.update(_SOLARA)  # Solara reads these as it is imported.
    warnings.filterwarnings("ignore", "Cookies with samesite=none")  # Advice on embedding it.
    from solara.server import settings, starlette
    from starlette.routing import Mount
    from starlette.staticfiles import StaticFiles

    from modalsim.live import view

    view.page = view.View(controls)
    # Solara's own route would download whatever its installed assets lack.
    assets = StaticFiles(directory=settings.assets.proxy_cache_dir)
    starlette.app.routes.insert(0, Mount("/_solara/cdn", assets))
    return starlette.app


def _private(app: Any, port: int) -> Any:
    """Turn away other sites' pages, which a browser would let connect and see the stimuli."""
    from starlette.datastructures import Headers
    from starlette.responses import PlainTextResponse
    from starlette.websockets import WebSocketClose

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        answer = app
        if scope["type"] != "lifespan" and not _is_own(Headers(scope=scope)):
            refusal = PlainTextResponse(f"Open http://{HOST}:{port} instead.", 403)
            answer = refusal if scope["type"] == "http" else WebSocketClose()
        await answer(scope, receive, send)

    return guarded


def _is_own(headers: Mapping[str, str]) -> bool:
    """Any port will do, since an SSH tunnel may change it."""
    host = headers.get("host", "")
    is_local = host.partition(":")[0] in (HOST, "localhost")
    return is_local and headers.get("origin") in (None, f"http://{host}")
