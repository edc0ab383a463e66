# `make lint`: a stamp under $(BUILD)/lint for each file that passed, so only changes are checked
# again. `make lint LINT_PATHS=user/stack` checks part of the tree.

LINT_PATHS ?= $(wildcard .ci bpf include tests tools user)
LINT := $(BUILD)/lint
lint_find = $(shell find $(LINT_PATHS) -type f -name '$(1)')
lint_stamps = $(patsubst %,$(LINT)/%.$(1),$(2))
SHELL_SCRIPTS = $(shell grep -rlE '^.!.*/(env )?(ba)?sh$$' $(LINT_PATHS))

LINT_CC = $(CC)
LINT_CFLAGS = $(TOOL_CFLAGS) $(CFLAGS)
$(LINT)/bpf/%: LINT_CC = $(CLANG)
$(LINT)/bpf/%: LINT_CFLAGS = $(BPF_CFLAGS)

.PHONY: lint lint-files lint-python lint-shell

lint:
	@$(MAKE) --no-print-directory --silent $(GENERATED) .clang-tidy
	@$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) \
		--keep-going --output-sync lint-files

lint-files: lint-python lint-shell $(call lint_stamps,format,$(call lint_find,*.[ch])) \
	$(call lint_stamps,tidy,$(call lint_find,*.c))

$(LINT)/%.format: % .clang-format
	@clang-format --dry-run -Werror $<
	@mkdir -p $(@D) && touch $@

$(LINT)/%.tidy: % .clang-tidy
	@echo "lint $<"
	@mkdir -p $(@D)
	@$(LINT_CC) $(LINT_CFLAGS) -Werror -MD -MP -MT $@ -MF $@.d -S $< -o /dev/null
	@clang-tidy --quiet $< -- $(LINT_CFLAGS) -fno-caret-diagnostics
	@touch $@

lint-python:
	$(if $(call lint_find,*.py),$(PYTHON) -m flake8 $(call lint_find,*.py))
	$(if $(filter tools/%,$(call lint_find,*.py)),MYPYPATH=tests/system $(PYTHON) -m mypy --strict \
		--cache-dir $(LINT)/mypy $(filter tools/%,$(call lint_find,*.py)))

lint-shell:
	$(if $(SHELL_SCRIPTS),shellcheck --external-sources $(SHELL_SCRIPTS))
