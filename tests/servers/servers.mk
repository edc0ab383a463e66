# Each NAME.c here becomes $(BUILD)/tests/servers/NAME, linked with what it uses from common/. A line
# " * Build with: FLAGS" in its opening comment gives it libraries or other flags.

SERVERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/servers/*.c))
SERVER_COMMON := $(BUILD)/tests/servers/common.a
SERVER_CC = $(CC) $(BASE_CFLAGS) $(CFLAGS) -g -MD -MP

test-programs: $(SERVERS) $(addprefix $(BUILD)/tests/servers/,go_loop tokio_loop)

$(SERVERS): $(BUILD)/%: %.c $(SERVER_COMMON)
	$(SERVER_CC) $(LDFLAGS) $< $(SERVER_COMMON) $(shell sed -n 's/^ \* Build with: //p' $<) -o $@

$(SERVER_COMMON): $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/servers/common/*.c))
	$(RM) $@
	$(AR) qcs $@ $^

# At -O1 no function is merged with another or left by a tail call, so stacks are as written.
$(BUILD)/tests/servers/common/%.o: tests/servers/common/%.c
	@mkdir -p $(@D)
	$(SERVER_CC) -O1 -c $< -o $@

$(BUILD)/tests/servers/go_loop: tests/servers/go_loop.go
	CGO_ENABLED=0 GOCACHE=$(abspath $(BUILD))/go go build -o $@ $<

# The distribution's cargo, offline, on the crates that the distribution installed. It builds a
# copy, because it leaves a lock file beside the manifest.
$(BUILD)/tests/servers/tokio_loop: $(wildcard tests/servers/tokio_loop/*)
	@mkdir -p $(@D) $(BUILD)/tokio
	cp $^ $(BUILD)/tokio
	cd $(BUILD)/tokio && PATH=/usr/bin:$$PATH CARGO_HOME=$$PWD cargo build --offline --quiet \
		--config 'source.crates-io.replace-with="installed"' \
		--config 'source.installed.directory="/usr/share/cargo/registry"'
	cp $(BUILD)/tokio/target/debug/tokio_loop $@
