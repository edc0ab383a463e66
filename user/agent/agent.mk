# The agent links only libc. It is built against libevent's headers for the public structures.

AGENT_SRCS := $(wildcard user/agent/*.c user/agent/*/*.c)
AGENT_OBJS := $(AGENT_SRCS:user/agent/%.c=$(BUILD)/agent/%.o)
AGENT_CFLAGS = $(BASE_CFLAGS) -fPIC -fno-plt -fno-semantic-interposition -ftls-model=initial-exec -flto=auto
AGENT_LDFLAGS := -shared -pthread -flto=auto -Wl,--version-script=user/agent/exports.map \
	-Wl,-soname,libloopwatch.so,-z,relro,-z,now,-z,nodelete

all: $(BUILD)/libloopwatch.so

$(BUILD)/agent/%.o: user/agent/%.c
	@mkdir -p $(@D)
	$(CC) $(AGENT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/libloopwatch.so: $(AGENT_OBJS) user/agent/exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) $(AGENT_LDFLAGS) $(AGENT_OBJS) -o $@
