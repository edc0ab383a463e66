"""The daemon's config file, as `daemon --check` understands it."""

import pytest

from harness import LOOPWATCH, ROOT

CONFIG = """\
threshold = 50ms
ignore = warm_*

[rest]

[api]
unit = api.service
port = 80, 443
kill-after = 30s
shed = no
"""

UNDERSTOOD = """\
[rule 1]
unit = api.service
port = 80
port = 443
threshold = 50ms
kill-after = 30000ms
ignore = warm_*
shed = no
[every other server]
threshold = 50ms
ignore = warm_*
"""


def check(lab, content, *args, status=0):
    path = lab.dir / "loopwatch.conf"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return lab.run(LOOPWATCH, "daemon", "--config", path, "--check", *args, status=status)


@pytest.mark.parametrize("saved", [
    CONFIG,
    UNDERSTOOD,
    CONFIG.rstrip(),
    CONFIG.replace("\n", "\r\n"),
    CONFIG.replace("\n", "\r"),
    CONFIG.replace("\n", " \t\n\n\t  "),
    CONFIG.replace("\n", "  # why\n; more\n"),
    CONFIG.replace(" = ", ": "),
    CONFIG.replace(" = ", "\u00a0=\u00a0"),
    CONFIG.replace("threshold", "Threshold").replace("kill-after", "KILL_AFTER"),
    CONFIG.replace("shed = no", "no-shed = True"),
    CONFIG.replace("api.service", '"api.service"'),
    "\ufeff" + CONFIG,
    "\ufeff" + UNDERSTOOD,
    f"# café\n{CONFIG}".encode("latin-1"),
], ids=lambda value: "")
def test_it_reads_the_same_however_it_was_saved(lab, saved):
    assert check(lab, saved).stdout == UNDERSTOOD


@pytest.mark.parametrize("content, line, words", [
    ("\n\ntreshold = 5ms", 3, "unknown key 'treshold'"),
    ("[a]\r\ncomm = a\r\nthreshold = 5\r\n", 3, "unit"),
    ("comm = a\nsteer = maybe", 2, "yes or no"),
    ("comm = a\nsteer", 2, "key = value"),
    ("comm =", 1, "empty"),
    ("[a\ncomm = a", 1, "[name]"),
    ("[a] comm = a", 1, "a line of its own"),
    ('ignore = "a #b"', 1, "quote"),
    ("[a]\ncomm = a\nmetrics = 9464", 3, "above the first section"),
    ("[a]\ncomm = a\n[b]\nkill-after = 9s\n[c]\ncomm = c", 3, "needs a target"),
    ("steer = yes\n[a]\ncomm = a\n[b]", 4, "needs a target"),
    ("[a]\n[b]", 2, "line 1"),
    ("budget = 500", 1, "unit"),
    ("\nignore = " + "x" * 5000, 2, "too long"),
], ids=lambda value: str(value)[:20])
def test_a_mistake_is_named_with_its_line(lab, content, line, words):
    error = check(lab, content, status=2).stderr
    assert error.count("\n") == 1
    assert f"loopwatch.conf:{line}: " in error and words in error


def test_what_is_no_config_file_is_refused(lab):
    assert "UTF-8" in check(lab, CONFIG.encode("utf-16"), status=2).stderr
    assert "1 MB" in check(lab, "\n" * 2_000_000, status=2).stderr
    for path in "/dev/zero", lab.dir, lab.dir / "missing":
        assert str(path) in lab.run(LOOPWATCH, "daemon", "--check", "-c", path, status=2).stderr


def test_the_command_line_overrides_defaults_and_adds_targets(lab):
    shown = check(lab, "threshold = 9ms\n[a]\ncomm = a\n[b]\ncomm = b\nthreshold = 7ms",
                  "-t", "5ms", "--comm", "c").stdout
    assert shown == ("[rule 1]\ncomm = a\nthreshold = 5ms\n[rule 2]\ncomm = b\nthreshold = 7ms\n"
                     "[rule 3]\ncomm = c\nthreshold = 5ms\n")


def test_the_shipped_file_is_valid_with_its_examples_on_or_off(lab):
    shipped = (ROOT / "tools/package/loopwatch.conf").read_text()
    assert "[rule" not in check(lab, shipped).stdout
    enabled = shipped.replace("\n# ", "\n; ").replace("\n#", "\n")
    assert "[rule 2]\ncomm = nginx" in check(lab, enabled).stdout
