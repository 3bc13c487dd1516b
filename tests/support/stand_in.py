"""The base of servers on loopback that stand in for hosted APIs."""

import asyncio
import json
from collections import deque
from typing import NamedTuple


def route(method, path):
    """Mark `async def handler(self, request)`. It returns JSON data, or `self.reply(...)`."""

    def mark(handler):
        handler.route = (method, path)
        return handler

    return mark


class Seen(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict  # names in lower case
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class StandIn:
    """`async with Service() as service`, then use `service.url` and read `service.requests`.

    `fail`, `hang` and `drop` each spoil the next `times` requests whose path holds `path`.
    """

    def __init__(self):
        self.url = ""
        self.requests = []
        self._faults = deque()
        self._closing = asyncio.Event()

    @staticmethod
    def reply(body=None, status=200, headers=None):
        from aiohttp import web

        if body is None or isinstance(body, str):
            return web.Response(text=body, status=status, headers=headers)
        return web.json_response(body, status=status, headers=headers)

    def fail(self, status=500, body=None, headers=None, *, times=1, path=""):
        async def fault(request, handler):
            return self.reply(body, status, headers)

        self._faults += [(path, fault)] * times

    def hang(self, *, times=1, path="", handled=False):
        """Never answer. With `handled`, the request takes effect first."""

        async def fault(request, handler):
            if handled:
                await handler(request)
            await self._closing.wait()
            return self.reply(status=503)

        self._faults += [(path, fault)] * times

    def drop(self, *, times=1, path=""):
        """Let the request take effect, then close the connection with no reply."""

        async def fault(request, handler):
            response = await handler(request)
            request.transport.abort()
            return response

        self._faults += [(path, fault)] * times

    def recover(self):
        self._faults.clear()

    async def __aenter__(self):
        from aiohttp import web

        @web.middleware
        async def serve(request, handler):
            async def answer(request):
                result = await handler(request)
                if isinstance(result, web.StreamResponse):
                    return result
                return web.json_response(result)

            headers = {name.lower(): value for name, value in request.headers.items()}
            body = await request.read()
            self.requests.append(
                Seen(request.method, request.path, dict(request.query), headers, body)
            )
            for path, fault in self._faults:
                if path in request.path:
                    self._faults.remove((path, fault))
                    return await fault(request, answer)
            return await answer(request)

        app = web.Application(middlewares=[serve])
        for name in dir(type(self)):
            if marked := getattr(getattr(type(self), name), "route", None):
                app.router.add_route(*marked, getattr(self, name))
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        self._closing.set()
        await self._runner.cleanup()
