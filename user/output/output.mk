PKGS += yajl libzstd libxxhash libprotobuf-c zlib ncursesw
# evhttp, because other HTTP servers load a TLS library, which costs megabytes in every command.
PKGS += libevent_core libevent_extra
GENERATED += $(BUILD)/gen/pprof.pb-c.h
TOOL_OBJS += $(BUILD)/gen/pprof.pb-c.o

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: user/output/export/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/gen/%.pb-c.o: $(BUILD)/gen/%.pb-c.c
	$(CC) $(PKG_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@
