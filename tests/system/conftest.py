import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import Lab, hooks  # noqa: E402

# Fixtures are then torn down after SIGTERM as after Ctrl-C, and no server outlives the run.
signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture
def lab():
    with Lab() as own_lab:
        yield own_lab
        # pytest shows this only for a test that failed.
        print(own_lab.transcript())


@pytest.fixture(params=["calm", "busy"])
def watch_any_load(request, lab):
    """In place of lab.watch, to test both ways of learning about wake-ups."""
    if request.param == "calm":
        return lab.watch
    return lambda *args: hooks.watch_with_busy_loop(lab, *args)[0]
