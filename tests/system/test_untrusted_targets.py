"""Names and files that come from a target can neither act on a terminal nor hide a stall."""

import os
import random
import re
import signal
import struct
import unicodedata

import pytest

from harness import LOOPWATCH, SERVERS, functions
from harness.spans import provoke, scaled

# An escape sequence, a newline, invalid UTF-8, JSON's specials and an 8-bit control, in as many
# bytes as the symbol that they replace.
NASTY = b'\x1b[2J\n\xff"\\\xc2\x9b'
SYMBOL = b"sleep_once"
PT_LOAD = 1


def serve_copy(lab, image, name="copy"):
    program = lab.dir / name
    program.parent.mkdir(exist_ok=True)
    program.write_bytes(image)
    program.chmod(0o755)
    return lab.serve(program)


@pytest.fixture
def image():
    return (SERVERS / "epoll_loop").read_bytes()


@pytest.fixture
def nasty_server(lab, image):
    image = image.replace(SYMBOL, NASTY).replace(b"/actions.c", NASTY)
    image = image.replace(b"actions.c", NASTY[:9])
    return serve_copy(lab, image, os.fsdecode(b"dir" + NASTY + b"/comm" + NASTY))


def test_nasty_names_give_valid_json(lab, nasty_server):
    watch = lab.watch(nasty_server)
    stall = provoke(nasty_server.connect(), watch, f"sleep {scaled(200)}")
    watch.stop()
    culprit = stall["culprit"]
    for text in (stall["comm"], culprit["function"], culprit["module"], culprit["file"]):
        assert "[2J" in text
    assert "\x1b" not in watch.stdout


def test_nasty_names_stay_text_in_a_terminal(lab, nasty_server):
    client = nasty_server.connect()
    watch = lab.spawn(LOOPWATCH, "-p", nasty_server.pid)
    watch.wait_until(lambda: "Watching" in watch.stdout + watch.stderr, "its first line")
    client.request(f"sleep {scaled(200)}")
    nasty_server.wait_for_state("S")
    watch.signal(signal.SIGINT)
    assert watch.wait() == 0

    text = watch.stdout + watch.stderr
    assert text.count("[2J") >= 3
    assert not re.search(r"\[2J\n", text)
    assert {char for char in text if unicodedata.category(char) in ("Cc", "Cs")} == {"\n"}


def loaded_size(image):
    """How much of an ELF file it takes to run it."""
    table, = struct.unpack_from("Q", image, 32)
    entry_size, count = struct.unpack_from("HH", image, 54)
    segments = (struct.unpack_from("IIQQQQ", image, table + i * entry_size) for i in range(count))
    return max(offset + size for kind, _, offset, _, _, size in segments if kind == PT_LOAD)


def truncate(image):
    return image[:loaded_size(image)]


def point_sections_past_the_end(image):
    return image[:40] + struct.pack("Q", 2 ** 63 - 8) + image[48:]


def scramble(seed):
    def damage(image):
        chance, damaged = random.Random(seed), bytearray(image)
        for position in chance.sample(range(loaded_size(image), len(image)), 1000):
            damaged[position] = chance.randrange(256)
        return damaged

    return pytest.param(damage, id=f"scramble-{seed}")


@pytest.mark.parametrize("damage",
                         [truncate, point_sections_past_the_end, *map(scramble, range(4))])
def test_damaged_elf_file_costs_only_its_frames_names(lab, image, damage):
    server = serve_copy(lab, damage(image))
    watch = lab.watch(server)
    stall = provoke(server.connect(), watch, f"sleep {scaled(200)}")
    watch.stop()
    assert stall["cause"] == "sleep"
    assert str(lab.dir / "copy") in [frame["module"] for frame in stall["stack"]]
    # libc's frames on both sides of the damaged file's show that it was unwound through.
    assert {"usleep", "__libc_start_main"} <= set(functions(stall))
