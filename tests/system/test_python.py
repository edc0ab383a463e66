"""Stalls of real Python servers: whose code they are blamed on, and why."""

import http.server
import threading
import time

import pytest

from harness import functions
from harness.python import Session, marked, place, python_frames, serve, stall_at


@pytest.fixture
def session(lab):
    return Session(lab, serve(lab, "asyncio_server.py"))


class SlowPage(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.3)
        self.send_response(204)
        self.end_headers()


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_bcrypt_in_an_aiohttp_handler(lab, loop):
    server = serve(lab, "aiohttp_server.py", loop)
    watch = lab.watch(server)
    client = server.connect()
    client.get("/ready")
    watch.wait_for("loop")
    stall = stall_at(watch, client.get("/login")[1].decode())
    assert stall["cause"] == "cpu"
    assert place(stall["culprit"]) == marked("log_in", "aiohttp_server.py", "the hash")
    above = stall["stack"][:stall["stack"].index(python_frames(stall)[0])]
    assert any("_bcrypt" in frame["module"] for frame in above)
    assert [frame["function"] for frame in python_frames(stall)][-2:] == ["run_app", "<module>"]


def test_blocking_request_is_blamed_on_its_caller_not_on_urllib(session):
    with http.server.HTTPServer(("127.0.0.1", 0), SlowPage) as mock:
        threading.Thread(target=mock.handle_request, daemon=True).start()
        stall = session.stall(f"fetch {mock.server_port}")
    assert stall["cause"] == "network"
    assert f"127.0.0.1:{mock.server_port}" in stall["resource"]
    assert place(stall["culprit"]) == marked("fetch", "stalls.py", "the fetch")
    assert python_frames(stall)[0]["function"] == "SocketIO.readinto"


def test_wait_for_the_gil_names_the_thread_that_holds_it(session):
    sorter = session.call("prepare_sort 2000000")
    stall = session.stall("race_sort 0")
    assert (stall["cause"], stall["detail"]) == ("lock", "gil")
    assert stall["blocker"]["tid"] == sorter
    holder = python_frames(stall["blocker"])[0]
    assert place(holder) == marked("sort_numbers", "stalls.py", "holds the GIL")
    assert len(session.watch.stalls(detail="gil")) == 1


def test_other_lock_is_not_taken_for_the_gil(session):
    stall = session.stall("await_lock 300")
    assert (stall["cause"], stall.get("detail")) == ("lock", None)
    assert stall["culprit"]["function"] == "await_lock"


def test_collection_in_twisted_is_blamed_on_the_allocating_function(lab):
    session = Session(lab, serve(lab, "twisted_server.py"))
    session.call("fill 3000000")
    stall = session.stall("allocate 1000")
    assert stall["cause"] == "gc"
    assert stall["culprit"]["function"] == "allocate"
    assert "Requests.lineReceived" in functions(stall)


def test_another_threads_collection_is_not_this_threads(session):
    stall = session.stall("beside_collection 200")
    assert stall["cause"] == "cpu"
    assert stall["culprit"]["function"] == "compute"


def test_greenlet_shows_its_own_frames_and_no_others(lab):
    session = Session(lab, serve(lab, "gevent_server.py"))
    in_main = session.stall("compute 200")
    session.client = session.server.connect()
    in_spawned = session.stall("compute 200")
    for stall, callers in (in_main, ["<module>"]), (in_spawned, []):
        assert stall["cause"] == "cpu"
        assert stall["culprit"]["function"] == "compute"
        names = [frame["function"] for frame in python_frames(stall)]
        assert names == ["compute", "perform", "serve_client", *callers]


def test_each_way_to_match_a_pattern_is_regex(session):
    stalls = [session.stall(f"backtrack {method}") for method in range(8)]
    assert [(stall["cause"], stall.get("detail")) for stall in stalls] == [("cpu", "regex")] * 8
    assert {stall["culprit"]["function"] for stall in stalls} == {"backtrack"}


@pytest.mark.parametrize("action, culprit, detail", [
    ("serialise", "serialise", "json"),
    ("compute", "compute", None),
    ("recurse", "fibonacci", None),
])
def test_kinds_of_computing_are_told_apart(session, action, culprit, detail):
    stall = session.stall(f"{action} 300")
    assert (stall["cause"], stall.get("detail")) == ("cpu", detail)
    assert stall["culprit"]["function"] == culprit


@pytest.mark.parametrize("work", ["compute", "recurse"])
@pytest.mark.parametrize("library, way", [
    ("asyncio", "run"), ("asyncio", "run_until_complete"), ("uvloop", "run_until_complete"),
])
def test_computing_after_the_loop_was_left_is_no_stall(lab, library, way, work):
    server = serve(lab, "leaves_loop.py", library, way, work)
    watch = lab.watch(server, "-t", "100ms")
    watch.wait_for("loop")
    server.connect()
    assert server.wait() == 0
    watch.wait_for("summary")
    assert watch.stalls() == []


def test_idle_and_loaded_asyncio_is_silent(lab):
    session = Session(lab, serve(lab, "asyncio_server.py"), "-t", "100ms")
    time.sleep(0.3)
    clients = [session.server.connect() for _ in range(20)]
    for _ in range(100):
        for client in clients:
            client.send("compute 0")
        for client in clients:
            client.receive()
    assert session.watch.stop()["loops"][0]["iterations"] >= 100
    assert session.watch.stalls() == []
