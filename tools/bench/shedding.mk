bench: $(BUILD)/tools/bench/programs/go_http_server

$(BUILD)/tools/bench/programs/go_http_server: tools/bench/programs/go_http_server.go
	CGO_ENABLED=0 GOCACHE=$(abspath $(BUILD))/go go build -o $@ $<
