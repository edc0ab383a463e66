"""Where the built programs are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("LOOPWATCH_BUILD", "build")
LOOPWATCH = BUILD / "loopwatch"
AGENT = BUILD / "libloopwatch.so"
SERVERS = BUILD / "tests" / "servers"
