# The agent's own suites, and the builds of it that the system tests run under sanitizers.

AGENT_TESTS := $(BUILD)/tests/agent
AGENT_CORE_SRCS := $(wildcard user/agent/core/*.c)
AGENT_HEADERS := $(wildcard include/*.h user/agent/*/*.h)
SANITIZERS := thread address
SANITIZED_SERVERS := order_epoll order_libevent evhttp_proxy

.PHONY: test-core-model test-handover test-mutants test-order
TEST_SUITES += test-core-model test-handover

test-core-model: $(AGENT_TESTS)/core_model
	$<

# The verifier exits with 0 whatever it finds.
test-handover: $(AGENT_TESTS)/handover
	cd $(<D) && ./handover -b > handover.log; grep 'errors: 0' handover.log

test-order: test-programs
	$(AS_TESTER) ORDER_REQUESTS=1000000 $(PYTEST) tests/system/test_shed_order.py -k plain -rP

test-mutants: test-programs
	$(SUDO) $(PYTHON) -B tests/agent/mutants.py $(BUILD) '$(MUTANTS)'

$(AGENT_TESTS)/core_model: tests/agent/core_model.c $(AGENT_CORE_SRCS) $(AGENT_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) -Iuser -g -fsanitize=address,undefined -fno-sanitize-recover=all \
		$(filter %.c,$^) -lcmocka -o $@

$(AGENT_TESTS)/handover: tests/agent/handover.pml
	@mkdir -p $(@D)
	cd $(@D) && spin -a $(abspath $<) && $(CC) -O1 -w -DSAFETY -DCOLLAPSE pan.c -o $(@F)

define sanitized
test-programs: $(addprefix $(AGENT_TESTS)/$(1)/,libloopwatch.so $(SANITIZED_SERVERS))

$(AGENT_TESTS)/$(1)/libloopwatch.so: $(AGENT_SRCS) $(AGENT_HEADERS)
	@mkdir -p $$(@D)
	$$(CC) $$(AGENT_CFLAGS) -g -fsanitize=$(1) $$(AGENT_LDFLAGS) $(AGENT_SRCS) -o $$@

$(AGENT_TESTS)/$(1)/%: tests/servers/%.c $(wildcard tests/servers/common/order.[ch])
	@mkdir -p $$(@D)
	$$(CC) $$(BASE_CFLAGS) -g -fsanitize=$(1) $$(filter %.c,$$^) tests/servers/common/server.c \
		-Wl,--as-needed -levent -o $$@
endef
$(foreach sanitizer,$(SANITIZERS),$(eval $(call sanitized,$(sanitizer))))

test-programs: $(BUILD)/tests/servers/shed_libevent_static

$(BUILD)/tests/servers/shed_libevent_static: tests/servers/shed_libevent.c \
		$(BUILD)/tests/servers/common.a
	$(CC) $(BASE_CFLAGS) $(CFLAGS) $^ -l:libevent.a -l:libevent_pthreads.a -o $@
