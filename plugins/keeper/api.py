"""The action queue of 4626's API."""

from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from bridge import Host, Refusal
from bridge.http import Http, Source, SourceFailed
from plugins.keeper.declaration import KeeperSettings

T = TypeVar("T")


class _Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


class Action(_Shape):
    id: int
    vault_address: str
    group_id: str
    action_type: str | None = None
    action: dict[str, Any] | None = None
    attempt_count: int = 0

    @property
    def kind(self) -> str:
        return self.action_type or str((self.action or {}).get("action") or "unknown")


class _Pending(_Shape):
    actions: list[Action]


class _Updated(_Shape):
    updated: bool


class Result(_Shape):
    executed: bool = False
    retryable: bool = False
    error: str | None = None


class _Reply(_Shape, Generic[T]):
    data: T


class _Execution(_Shape):
    data: Result | None = None
    error: str | None = None


class Api:
    def __init__(self, host: Host) -> None:
        settings = host.settings(KeeperSettings)
        if not settings.keepr_api_key:
            raise Refusal("The queue is off. The operator turns it on with KEEPR_API_KEY.")
        self._http = host.use(Http)
        self._source = Source(
            name="4626's API",
            url=settings.keepr_api_base_url,
            headers={"Authorization": f"Bearer {settings.keepr_api_key.get_secret_value()}"},
            timeout=25,
        )

    async def pending(self) -> list[Action]:
        """The 50 oldest of all vaults: the API has no filter and no next page."""
        path, shape = "/keepr/actions/pending", _Reply[_Pending]
        return (await self._http.get(self._source, path, shape, query={"limit": 50})).data.actions

    async def update(
        self, id: int, status: Literal["executing", "executed", "retry", "failed"], **more: Any
    ) -> bool:
        """`executing` claims the action. False means that it was not ours to change."""
        reply = await self._http.post(
            self._source,
            "/keepr/actions/updateStatus",
            _Reply[_Updated],
            json={"id": id, "status": status, **more},
            retry=status != "executing",
        )
        return reply.data.updated

    async def execute(self, action: Action) -> Result:
        """Raises `SourceFailed` when the API itself gave no verdict."""
        body = action.model_dump(by_alias=True, exclude={"attempt_count"})
        response = await self._http.request(
            self._source, "POST", "/keepr/actions/execute", json=body, accept=(400, 503)
        )
        reply = response.parse(_Execution)
        if reply.data is None and response.status != 400:
            raise SourceFailed(self._source.name, "gave no verdict", maybe_done=True)
        return reply.data or Result(error=reply.error)
