# `make bench` runs every benchmark, and `make bench BENCH='flagging --rounds 1'` some of them.

.PHONY: bench

bench: test-programs
	$(SUDO) env LOOPWATCH_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/system \
		$(PYTHON) -B tools/bench $(BENCH)
