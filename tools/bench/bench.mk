# `make bench` runs every benchmark, and `make bench BENCH='flagging --rounds 1'` some of them.
# `tools/setup test servers bench` installs what they need.

BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tools/bench/programs/*.c))

.PHONY: bench

bench: test-programs $(BENCH_PROGRAMS)
	$(AS_TESTER) PYTHONPATH=tests/system $(PYTHON) -B tools/bench $(BENCH)

$(BENCH_PROGRAMS): $(BUILD)/%: %.c $(SERVER_COMMON)
	@mkdir -p $(@D)
	$(SERVER_CC) $(LDFLAGS) $< $(SERVER_COMMON) -Wl,--as-needed -lbpf -o $@
