# `make test-vm`: the system tests on Debian 12's kernels, under emulation.

VM := build/vm

$(VM)/6.1/kernel: VM_PACKAGES = amd64 linux-image-amd64
$(VM)/6.12/kernel: VM_PACKAGES = amd64 linux-image-6.12-amd64
$(VM)/arm64/kernel: VM_PACKAGES = arm64 linux-image-arm64 python3-pytest libev-dev liburing-dev \
	$(shell sed -n 's/^libraries//p' tools/packages.txt)
$(VM)/arm64/kernel: tools/packages.txt

$(VM)/%/kernel: tools/vm/prepare tools/vm/init
	tools/vm/prepare $(@D) $(VM_PACKAGES)
