# `make` builds build/loopwatch and build/libloopwatch.so. Each folder's *.mk adds its own rules.

VERSION := 0.1.0
BUILD ?= build
CLANG ?= clang
# Ubuntu's bpftool on the PATH is a wrapper that works only with the running kernel's tools.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool) \
	$(shell PATH="$$PATH:/usr/sbin" command -v bpftool))
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Wformat=2 -Wno-unused-parameter $(WERROR)
BASE_CFLAGS := -std=gnu11 -D_GNU_SOURCE -pthread -fstack-protector-strong -Iinclude $(WARNINGS)

PKGS := glib-2.0
TOOL_CFLAGS = $(BASE_CFLAGS) -Iuser -isystem $(BUILD)/gen -DLOOPWATCH_VERSION='"$(VERSION)"' \
	$(PKG_CFLAGS)
TOOL_LIBS = -pthread -Wl,--as-needed,-z,relro,-z,now $(PKG_LIBS) $(LIBS)

TOOL_SRCS := $(filter-out user/agent/% user/cli/main.c,$(wildcard user/*/*.c user/*/*/*.c))
TOOL_OBJS = $(TOOL_SRCS:%.c=$(BUILD)/%.o)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/loopwatch

include $(wildcard bpf/*.mk user/*/*.mk tests/*.mk tests/*/*.mk tools/*.mk tools/*/*.mk)

PKG_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PKGS)))
PKG_LIBS := $(shell $(PKG_CONFIG) --libs $(PKGS))

ifeq ($(PKG_LIBS)$(filter clean uninstall,$(MAKECMDGOALS)),)
$(error A library is missing. tools/setup installs what the build needs)
endif

$(BUILD)/user/%.o: user/%.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(TOOL_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

# Everything but main(), so that tests and fuzzers link what they use.
$(BUILD)/tool.a: $(TOOL_OBJS)
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/loopwatch: $(BUILD)/user/cli/main.o $(BUILD)/tool.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(TOOL_LIBS) -o $@

$(BUILD)/tests/unit/test_%: tests/unit/test_%.c $(BUILD)/tool.a
	@mkdir -p $(@D)
	$(CC) $(TOOL_CFLAGS) $(CFLAGS) $(LDFLAGS) -MD -MP $< $(BUILD)/tool.a $(TOOL_LIBS) -lcmocka -o $@

clean:
	$(RM) -r $(BUILD)

-include $(shell find $(BUILD) -name vm -prune -o -type f -name '*.d' -print 2>/dev/null)
