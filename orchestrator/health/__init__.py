"""The probes."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from bridge import SettingError
from orchestrator.status import WorkerStatus


@asynccontextmanager
async def serve(status: WorkerStatus) -> AsyncIterator[None]:
    def answer(request: web.Request, word: str, code: int) -> web.Response:
        uptime = int((time.monotonic() - status.started) * 1000)
        body = {"probe": request.path, "detailed": False, "status": word, "uptimeMs": uptime}
        return web.json_response(body, status=code)

    async def healthz(request: web.Request) -> web.Response:
        if "booting" in status.obstacles():
            return answer(request, "booting", 200)
        return answer(request, "degraded" if status.degraded else "alive", 200)

    async def readyz(request: web.Request) -> web.Response:
        if status.obstacles():
            return answer(request, "not_ready", 503)
        return answer(request, "degraded" if status.degraded else "ready", 200)

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    process = status.plan.process
    try:
        try:
            await web.TCPSite(runner, process.listen_host, process.port).start()
        except OSError:
            raise SettingError(f"PORT {process.port} is in use, or cannot be opened") from None
        yield
    finally:
        await runner.cleanup()
