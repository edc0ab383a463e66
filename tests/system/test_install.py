"""make install, make deb, and what they install."""

import os

import pytest

from harness import BUILD, ROOT, SERVERS, Lab


def make(lab, *args):
    lab.run("make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *args,
            env={"MAKEFLAGS": ""})


@pytest.fixture(scope="module")
def prefix():
    with Lab() as lab:
        make(lab, "install", f"PREFIX={lab.dir}")
        yield lab.dir


def check_main_job(lab, root):
    """Names a stall, in a command that has the agent from under `root`."""
    server = lab.serve("env", "-u", "SUDO_UID", root / "bin/loopwatch", "run",
                       SERVERS / "epoll_loop")
    server.connect().request("sleep 100")
    server.wait_until(lambda: "sleep_once" in server.stderr, "the stall")
    with open(f"/proc/{server.children()[0]}/maps") as maps:
        assert f"{root}/lib/libloopwatch.so" in maps.read()


def test_a_staged_install_names_no_build_path_and_works_where_it_is(lab):
    stage = lab.dir / "staging area"
    config = stage / "opt/lw/etc/loopwatch.conf"
    make(lab, "install", f"DESTDIR={stage}", "PREFIX=/opt/lw")
    unit = (stage / "opt/lw/lib/systemd/system/loopwatch.service").read_text()
    assert "=/opt/lw/bin/loopwatch daemon --config /opt/lw/etc/loopwatch.conf\n" in unit
    check_main_job(lab, stage / "opt/lw")

    config.write_text("edited")
    for goal in "install", "uninstall":
        make(lab, goal, f"DESTDIR={stage}", "PREFIX=/opt/lw")
    assert [path for path in stage.rglob("*") if path.is_file()] == [config]
    assert config.read_text() == "edited"


@pytest.mark.skipif(not os.access(BUILD, os.W_OK), reason="the build tree is read-only")
def test_the_package_works(lab):
    make(lab, "deb")
    package = max(BUILD.glob("loopwatch_*.deb"), key=os.path.getmtime)
    assert "libbpf" in lab.run("dpkg-deb", "--field", package, "Depends").stdout
    lab.run("dpkg-deb", "--extract", package, lab.dir / "root")
    assert (lab.dir / "root/etc/loopwatch.conf").exists()
    check_main_job(lab, lab.dir / "root/usr")


def test_systemd_accepts_the_unit(lab, prefix):
    verify = lab.run("systemd-analyze", "verify", "--man=no",
                     prefix / "lib/systemd/system/loopwatch.service")
    assert "loopwatch" not in verify.stderr


def test_the_man_page_is_well_formed(lab, prefix):
    page = prefix / "share/man/man1/loopwatch.1"
    assert lab.run("mandoc", "-Tlint", "-Wwarning", page).stdout == ""
    assert "@" not in page.read_text().replace(str(prefix), "")


def test_pkg_config_is_enough_to_build_a_program(lab, prefix):
    flags = lab.run("pkg-config", "--cflags", "--libs", "loopwatch",
                    env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}).stdout.split()
    (lab.dir / "main.c").write_text("#include <errno.h>\n#include <loopwatch.h>\n"
                                    'int main(void) { return loopwatch_group(0, 0, "") + ENOSYS; }')
    lab.run("cc", lab.dir / "main.c", *flags, "-o", lab.dir / "main")
    lab.run(lab.dir / "main")


@pytest.mark.parametrize("line, expected", [("re", "report"), ("--thr", "--threshold"),
                                            ("run --spa", "--spares"),
                                            ("report --format sv", "svg")])
def test_bash_completes(lab, prefix, line, expected):
    script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _loopwatch "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    shown = lab.run("bash", "-c", script, prefix / "share/bash-completion/completions/loopwatch",
                    prefix / "bin/loopwatch", *line.split()).stdout
    assert shown == f"{expected}\n"


def test_fish_completes_and_zsh_parses(lab, prefix):
    script = prefix / "share/fish/vendor_completions.d/loopwatch.fish"
    shown = lab.run("fish", "-c",
                    f"source {script}; complete -C '{prefix}/bin/loopwatch run --spa'",
                    env={"HOME": lab.dir}).stdout
    assert shown.startswith("--spares\t")
    lab.run("zsh", "-n", prefix / "share/zsh/site-functions/_loopwatch")
