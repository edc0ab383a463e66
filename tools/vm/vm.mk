# `make test-vm`: system tests on Debian 12's kernels, under emulation. One run is a target such as
# test-vm-6.1-fentry or test-vm-arm64, and TESTS chooses other tests. `tools/setup vm` installs QEMU.

VM := build/vm
VM_RUNS := $(foreach kernel,6.1 6.12,test-vm-$(kernel)-fentry test-vm-$(kernel)-tracepoint)
VM_PYTEST = LOOPWATCH_TEST_SLOWDOWN=8 $(PYTEST) -m 'not timing'
# Emulation is slow, so by default only the tests whose outcome depends on the kernel run.
VM_TESTS := $(patsubst %,tests/system/test_%.py,iterations unending_stalls blocking_causes \
	cpu_causes wakeups faults stuck_memory redis containers steering)

.PHONY: test-vm $(VM_RUNS) test-vm-arm64 arm64

test-vm: $(VM_RUNS) test-vm-arm64

# Runs in parallel would each unpack their kernel, into the same folder.
$(filter test-vm-6.1-%,$(VM_RUNS)): $(VM)/6.1/kernel
$(filter test-vm-6.12-%,$(VM_RUNS)): $(VM)/6.12/kernel
$(VM_RUNS): test-vm-%: test-programs
	tools/vm/run $(firstword $(subst -, ,$*)) LOOPWATCH_BUILD=$(BUILD) \
		LOOPWATCH_HOOK=$(lastword $(subst -, ,$*)) $(VM_PYTEST) $(or $(TESTS),$(VM_TESTS))

# The arm64 guest has none of the packaged servers, so it runs the tests that need none.
ARM64_BUILD := build/arm64
ARM64_ROOT := $(abspath $(VM)/arm64/root)
ARM64_TESTS := $(patsubst %,tests/system/test_%.py,iterations unending_stalls)
ARM64_SERVERS := $(patsubst %,$(ARM64_BUILD)/tests/servers/%_loop, \
	epoll poll select io_uring libevent libuv)

arm64: $(VM)/arm64/kernel
	PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
	PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig \
	$(MAKE) BUILD=$(ARM64_BUILD) CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' \
		CLANG='$(CLANG) -idirafter $(ARM64_ROOT)/usr/include/aarch64-linux-gnu' \
		AR=aarch64-linux-gnu-ar all $(ARM64_SERVERS)

test-vm-arm64: arm64
	tools/vm/run arm64 LOOPWATCH_BUILD=$(ARM64_BUILD) $(VM_PYTEST) $(or $(TESTS),$(ARM64_TESTS))

$(VM)/6.1/kernel: VM_PACKAGES = amd64 linux-image-amd64
$(VM)/6.12/kernel: VM_PACKAGES = amd64 linux-image-6.12-amd64
$(VM)/arm64/kernel: VM_PACKAGES = arm64 linux-image-arm64 python3-pytest libc6-dev liburing-dev \
	libuv1-dev $(shell sed -n 's/^libraries//p' tools/packages.txt)
$(VM)/arm64/kernel: tools/packages.txt

$(VM)/%/kernel: tools/vm/prepare tools/vm/init
	tools/vm/prepare $(@D) $(VM_PACKAGES)
