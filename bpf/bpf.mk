# Each bpf/NAME.bpf.c becomes NAME.skel.h, which embeds the object and defines struct NAME_bpf.

MACHINE := $(shell $(CC) -dumpmachine)
BPF_ARCH := $(if $(filter aarch64%,$(MACHINE)),arm64,x86)
BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) -Iinclude \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch) -Wall -Wextra -Wshadow \
	-Wno-unused-parameter $(WERROR)

GENERATED += $(patsubst bpf/%.bpf.c,$(BUILD)/gen/%.skel.h,$(wildcard bpf/*.bpf.c))
PKGS += libbpf

$(BUILD)/bpf/%.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -MD -MP -c $< -o $@

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/gen/%.skel.h: $(BUILD)/bpf/%.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(<:.o=.linked.o) $<
	{ echo '/* NOLINTBEGIN */' && $(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $*_bpf && \
		echo '/* NOLINTEND */'; } > $@
