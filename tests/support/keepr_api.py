"""A stand-in for the action queue of 4626's API, after its handlers at commit edf4cbbee."""

import pytest

from tests.support.stand_in import StandIn, route


class KeeprApi(StandIn):
    """`add` queues an action. `ran` lists the ids executed, and `alerts` what the webhook got."""

    def __init__(self):
        super().__init__()
        self.actions, self.ran, self.alerts = {}, [], []

    @property
    def env(self):
        return {"KEEPR_API_BASE_URL": f"{self.url}/api", "KEEPR_API_KEY": "queue-key"}

    def add(self, vault, kind="xmtp.group.add_member", attempts=0, error=None, retryable=False):
        id = len(self.actions) + 1
        row = {"id": id, "vaultAddress": vault, "groupId": "group", "actionType": kind}
        row |= {"action": {"action": kind}, "status": "pending", "attemptCount": attempts}
        self.actions[id] = row | {"fault": (error, retryable), "delay": None}
        return self.actions[id]

    def _denied(self, request):
        if request.headers.get("Authorization") != "Bearer queue-key":
            return self.reply({"success": False, "error": "Unauthorized"}, 401)
        return None

    @route("GET", "/api/keepr/actions/pending")
    async def pending(self, request):
        if (denied := self._denied(request)) is not None:
            return denied
        limit = min(int(request.query.get("limit", 10)), 50)
        due = [row for row in self.actions.values() if row["status"] == "pending"][:limit]
        return {"success": True, "data": {"actions": due, "count": len(due)}}

    @route("POST", "/api/keepr/actions/updateStatus")
    async def update(self, request):
        if (denied := self._denied(request)) is not None:
            return denied
        body = await request.json()
        row, claim = self.actions[body["id"]], body["status"] == "executing"
        if updated := row["status"] in (("pending", "retry") if claim else ("executing",)):
            row |= {"status": body["status"], "delay": body.get("retryDelaySeconds")}
            row["attemptCount"] += claim
        return {"success": True, "data": {"id": row["id"], "updated": updated}}

    @route("POST", "/api/keepr/actions/execute")
    async def execute(self, request):
        if (denied := self._denied(request)) is not None:
            return denied
        body = await request.json()
        if not (body.get("vaultAddress") and body.get("groupId") and body.get("action")):
            return self.reply({"success": False, "error": "Invalid action payload"}, 400)
        error, retryable = self.actions[body["id"]]["fault"]
        data = {"executed": not error, "retryable": retryable, "actionType": body["actionType"]}
        if error:
            failure = {"success": False, "error": error, "data": data | {"error": error}}
            return self.reply(failure, 503 if retryable else 400)
        self.ran.append(body["id"])
        return {"success": True, "data": data}

    @route("POST", "/hook")
    async def hook(self, request):
        self.alerts.append(await request.json())
        return {}


@pytest.fixture
async def keepr_api():
    async with KeeprApi() as api:
        yield api
