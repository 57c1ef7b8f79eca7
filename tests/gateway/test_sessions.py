"""Dashboard sessions: stored on the server, and ended by signing out."""

import asyncio
import contextlib
import sqlite3
import time

import httpx
import pytest

from tests.servers import run_gateway
from wingice.errors import Unauthenticated, Unavailable
from wingice_gateway.storage import sessions
from wingice_gateway.storage.database import Database


def sign_in(server, headers):
    """Return the Cookie header that a copy of the browser's session would send."""
    response = httpx.post(f"{server.rest}/v1/session", headers=headers)
    return {"cookie": response.headers["set-cookie"].partition(";")[0]}


def get_status(server, cookie):
    return httpx.get(f"{server.rest}/v1/cameras", headers=cookie).status_code


def test_copied_cookie_is_refused_on_every_replica_after_sign_out(keyed):
    cookie, other_cookie = (sign_in(keyed, keyed.headers["viewer"]) for _ in range(2))
    with run_gateway(keyed.directory, "--keys=keys.yaml", "--models=fast") as replica:
        assert [get_status(server, cookie) for server in (keyed, replica)] == [200, 200]
        assert httpx.delete(f"{keyed.rest}/v1/session", headers=cookie).status_code == 204
        assert [get_status(server, cookie) for server in (keyed, replica)] == [401, 401]
        assert [get_status(server, other_cookie) for server in (keyed, replica)] == [200, 200]


def test_cookie_is_not_a_key_and_cannot_start_another_session(keyed):
    cookie = sign_in(keyed, keyed.headers["operator"])
    token = cookie["cookie"].partition("=")[2]
    assert keyed.keys["operator"] not in token
    assert get_status(keyed, {"x-api-key": token}) == 401
    assert get_status(keyed, {"cookie": f"wingice_key={keyed.keys['operator']}"}) == 401
    assert "set-cookie" not in httpx.post(f"{keyed.rest}/v1/session", headers=cookie).headers
    with contextlib.closing(sqlite3.connect(keyed.directory / "wingice/record.sqlite")) as connection:
        assert token not in str(connection.execute("SELECT * FROM sessions").fetchall())


@pytest.fixture
def database(tmp_path):
    with contextlib.closing(Database(f"sqlite:///{tmp_path}/record.sqlite")) as database:
        database.open()
        yield database


def test_session_expires_only_after_the_idle_timeout(database, monkeypatch):
    async def check():
        store, now_s = sessions.SessionStore(database), time.time()
        token = await store.create_session("key")
        for hours in (11, 22):
            monkeypatch.setattr(time, "time", lambda hours=hours: now_s + hours * 3600)
            assert await store.get_key_hash(token) == "key"
        monkeypatch.setattr(time, "time", lambda: now_s + 35 * 3600)
        with pytest.raises(Unauthenticated):
            await store.get_key_hash(token)

    asyncio.run(check())


def test_sessions_work_during_a_database_outage_and_reach_other_replicas_afterwards(database, monkeypatch):
    monkeypatch.setattr(sessions, "_RETRY_INTERVAL_S", 0.01)

    async def fail(*arguments):
        raise Unavailable("down")

    async def check():
        store, replica = sessions.SessionStore(database), sessions.SessionStore(database)
        kept, ended = [await store.create_session("key") for _ in range(2)]
        with monkeypatch.context() as outage:
            outage.setattr(sessions, "_QUERY_TIMEOUT_S", 0.02)
            outage.setattr(database, "run", fail)
            created = await store.create_session("key")
            with pytest.raises(Unavailable, match="other replicas"):
                await store.delete_session(ended)
            assert [await store.get_key_hash(token) for token in (kept, created)] == ["key", "key"]
            with pytest.raises(Unauthenticated):
                await store.get_key_hash(ended)
        await store.aclose()
        assert await replica.get_key_hash(created) == "key"
        with pytest.raises(Unauthenticated):
            await replica.get_key_hash(ended)

    asyncio.run(check())
