"""Runs a write once for each idempotency key, and gives later requests its answer."""

import asyncio
import hmac
import json
import logging
from collections.abc import Awaitable, Callable

from pydantic import ConfigDict

from postbay import clock
from postbay.api.arguments import MAX_TIMEOUT, Arguments
from postbay.api.operation import Call, Operation
from postbay.errors import RequestError, StorageUnavailable
from postbay.storage import replays
from postbay.storage.database import Database
from postbay.storage.wakeups import wait_for_event
from postbay.views.base import View

log = logging.getLogger(__name__)

_SECRETS = ("api_key", "secret")
_LONGEST_REQUEST_SECONDS = MAX_TIMEOUT + 5

_Work = Callable[[], Awaitable[View | None]]


class Replayed(View):
    model_config = ConfigDict(extra="allow")


async def run_once(
    operation: Operation, call: Call, arguments: Arguments, key: str, work: _Work
) -> View | None:
    def digest(value: object) -> str:
        return hmac.digest(call.store.secret, json.dumps(value, sort_keys=True).encode(), "sha256").hex()

    replay_id = digest([call.caller.key_id, call.scope.workspace_id, operation.name, key])
    fingerprint = digest(arguments.model_dump(mode="json", exclude_unset=True))
    # A caller that hangs up will ask again, so the work goes on and its answer is kept.
    return await asyncio.shield(_run_or_replay(call, replay_id, fingerprint, work))


async def _run_or_replay(call: Call, replay_id: str, fingerprint: str, work: _Work) -> View | None:
    not_before = clock.after(-3600 * call.services.settings.api.idempotency_hours)
    with call.db.wakeups.watch(replays.topic(replay_id)) as settled:
        while first := await call.db.write(replays.claim, replay_id, fingerprint, not_before):
            if first.fingerprint != fingerprint:
                message = "This idempotency key was used with different arguments. Use a new key."
                raise RequestError(409, "idempotency_conflict", message)
            if first.answer is not None:
                if await call.db.read(replays.shows_deleted_mail, first.answer):
                    message = "The first request took effect, but its answer held mail that has been deleted."
                    raise RequestError(409, "idempotency_answer_deleted", message)
                answer = json.loads(first.answer)
                return None if answer is None else Replayed.model_validate(answer)
            seconds_left = _LONGEST_REQUEST_SECONDS - (clock.now() - first.created_at) / clock.SECOND
            if seconds_left <= 0 or call.db.wakeups.closing:
                message = "The first request with this idempotency key has not finished, or was cut short."
                advice = "See whether it took effect; if not, use a new key."
                raise RequestError(409, "idempotency_unfinished", f"{message} {advice}")
            await wait_for_event(settled, seconds_left)
    return await _run(call.db, replay_id, work)


async def _run(db: Database, replay_id: str, work: _Work) -> View | None:
    try:
        result = await work()
    except Exception:
        await db.write(replays.release, replay_id)
        raise
    try:
        await db.write(replays.settle, replay_id, json.dumps(_without_secrets(result and result.as_data())))
    except StorageUnavailable as error:  # the work is done, and its caller must hear so
        log.error("An answer could not be kept for replay: %s", error)
    return result


def _without_secrets(value: object) -> object:
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    if not isinstance(value, dict):
        return value
    secrets = (*_SECRETS, "url") if "part_index" in value else _SECRETS  # an attachment's link needs no key
    return {name: _without_secrets(item) for name, item in value.items() if name not in secrets}
