# Each NAME.c here becomes $(BUILD)/tests/servers/NAME, linked with what it uses from common/. A line
# " * Build with: FLAGS" in its opening comment gives it libraries or other flags.

SERVERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/servers/*.c))
SERVER_COMMON := $(BUILD)/tests/servers/common.a
SERVER_CC = $(CC) $(BASE_CFLAGS) $(CFLAGS) -g -MD -MP

test-programs: $(SERVERS)

$(SERVERS): $(BUILD)/%: %.c $(SERVER_COMMON)
	$(SERVER_CC) $(LDFLAGS) $< $(SERVER_COMMON) $(shell sed -n 's/^ \* Build with: //p' $<) -o $@

$(SERVER_COMMON): $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/servers/common/*.c))
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/tests/servers/common/%.o: tests/servers/common/%.c
	@mkdir -p $(@D)
	$(SERVER_CC) -c $< -o $@
