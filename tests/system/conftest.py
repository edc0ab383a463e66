import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import Lab  # noqa: E402

# Fixtures are then torn down after SIGTERM as after Ctrl-C, and no server outlives the run.
signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture
def lab():
    with Lab() as own_lab:
        yield own_lab
        # pytest shows this only for a test that failed.
        print(own_lab.transcript())
