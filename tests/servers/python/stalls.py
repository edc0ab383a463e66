"""What the Python test servers do for a request such as "compute 200". Runs on 3.8 and later."""

import functools
import gc
import json
import os
import queue
import random
import re
import sys
import threading
import time
import urllib.request

ACTIONS = {}
kept = []
sys.setrecursionlimit(3000)


def action(function):
    ACTIONS[function.__name__] = function
    return function


def perform(request):
    """The reply: when the action began, when it ended, and its result in JSON."""
    name, argument = request.split()
    start = time.monotonic_ns()
    result = ACTIONS[name.decode()](int(argument))
    return f"{start} {time.monotonic_ns()} {json.dumps(result)}\n".encode()


def announce(port):
    print(f"listening on {port}", flush=True)


def until(ms):
    end = time.monotonic() + ms / 1000
    return iter(lambda: time.monotonic() < end, False)


@action
def compute(ms):
    for _ in until(ms):
        total = 0
        for number in range(5000):
            total += number * number


def fibonacci(number):
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


@action
def recurse(ms):
    for _ in until(ms):
        fibonacci(18)


@action
def descend(depth):
    return descend(depth - 1) if depth else time.sleep(0.3)


@action
def fetch(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/", timeout=30) as reply:  # the fetch
        return reply.status


@action
def backtrack(method):
    """Takes the index of a method of patterns."""
    pattern = re.compile(r"(a+)+$")
    name = ["match", "fullmatch", "search", "sub", "subn", "findall", "split", "finditer"][method]
    arguments = [""] * name.startswith("sub") + ["a" * 18 + "!"]
    for _ in until(100):
        for _ in getattr(pattern, name)(*arguments) or ():
            pass


@action
def serialise(ms):
    words = ["word"] * 200_000
    for _ in until(ms):
        json.dumps(words)


@action
def fill(count):
    gc.disable()
    kept.extend([] for _ in range(count))


@action
def allocate(count):
    """The containers from fill() go through each generation's collection in turn."""
    gc.set_threshold(100, 1, 1)
    gc.enable()
    for _ in range(count):
        kept.append([])
    gc.disable()


def sort_numbers(numbers, go, done):
    go.get()
    numbers.sort()  # holds the GIL
    done.put(None)


@action
def prepare_sort(count):
    go, done = queue.SimpleQueue(), queue.SimpleQueue()
    numbers = [random.random() for _ in range(count)]
    thread = threading.Thread(target=sort_numbers, args=(numbers, go, done), daemon=True)
    thread.start()
    kept.append((go, done))
    return thread.native_id


@action
def race_sort(_):
    go, done = kept.pop()
    go.put(None)
    while done.empty():
        pass


@action
def await_lock(ms):
    """A wait for something other than the GIL, while another thread holds the GIL."""
    thread = threading.Thread(target=compute, args=(ms,))
    thread.start()
    thread.join()


class Lingerer:
    def __del__(self):
        self.entered.set()
        self.release.wait()


@action
def beside_collection(ms):
    """Computes while another thread is stuck in a finaliser, in the middle of a collection."""
    garbage = Lingerer()
    entered, release = garbage.entered, garbage.release = threading.Event(), threading.Event()
    garbage.cycle = garbage
    gc.disable()
    del garbage
    threading.Thread(target=gc.collect).start()
    entered.wait()
    compute(ms)
    release.set()


@action
def generated(number):
    """Each of these is compiled, run and freed, and the next one gets its memory."""
    namespace = {"sleep": time.sleep}
    source = "\n" * (number % 2) + f"def made_{number}():\n    sleep(0.1)"
    exec(compile(source, f"<made {number}>", "exec"), namespace)
    function = namespace.pop(f"made_{number}")
    function()
    return id(function.__code__)


@action
def last_words(ms):
    time.sleep(ms / 1000)
    os._exit(0)


def own_traceback():
    frame, entries = sys._getframe(1), []
    while frame:
        entries.append([frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return entries


def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)
    return wrapper


class Report:
    class Row:
        def __init__(self, ms):
            self.seen = own_traceback(), time.sleep(ms / 1000)

    def __init__(self, ms):
        self.ms = ms

    @property
    def row(self):
        return self.Row(
            self.ms,
        )

    @staticmethod
    def rows(report):
        try:
            raise KeyError
        except KeyError:
            yield report.row

    @classmethod
    @logged
    def build(cls, ms):
        def first():
            return next(row for row in cls.rows(cls(ms)))
        return list(map(lambda _: first(), [0]))[0]


@action
def traceback(ms):
    return Report.build(ms).seen[0]
