# `make fuzz` runs each tests/fuzz/fuzz_NAME.c under libFuzzer and sanitizers for FUZZ_SECONDS, and
# `make fuzz-NAME` runs one. Each starts from what tests/fuzz/seed makes for it. Corpora and crashing
# inputs are kept in $(FUZZ_BUILD).

FUZZ_SECONDS ?= 30
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_RUNS := $(patsubst tests/fuzz/fuzz_%.c,fuzz-%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

# Some distributions set this, and no fuzzer or test may ask their servers for its made-up files.
unexport DEBUGINFOD_URLS

.PHONY: fuzz fuzzers $(FUZZ_RUNS)

fuzz: $(FUZZ_RUNS)

$(FUZZ_RUNS): fuzz-%: fuzzers
	tests/fuzz/seed $* $(FUZZ_BUILD)/seeds/$*
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	$(FUZZ_BUILD)/tests/fuzz/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 \
		-print_funcs=0 -print_final_stats=1 \
		-artifact_prefix=$(FUZZ_BUILD)/$*- $(FUZZ_BUILD)/corpus/$* $(FUZZ_BUILD)/seeds/$*

fuzzers:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=$(CLANG) CFLAGS='$(FUZZ_CFLAGS)' \
		$(FUZZ_RUNS:fuzz-%=$(FUZZ_BUILD)/tests/fuzz/fuzz_%)

$(BUILD)/tests/fuzz/fuzz_%: tests/fuzz/fuzz_%.c $(BUILD)/tool.a
	@mkdir -p $(@D)
	$(CC) $(TOOL_CFLAGS) $(CFLAGS) -fsanitize=fuzzer -MD -MP $< $(BUILD)/tool.a $(TOOL_LIBS) \
		-lcmocka -o $@
