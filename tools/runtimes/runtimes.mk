# `make test-runtimes` runs the Python and Node tests on each version below and prints the table in
# docs/runtimes.md. `make test-runtimes RUNTIMES='python-3.13 node-22'` runs some. It needs
# micromamba, and keeps what that installs from conda-forge in RUNTIMES_DIR.

RUNTIMES_DIR ?= $(BUILD)/runtimes
PYTHONS := $(addprefix python-3.,9 10 11 12 13 14)
UNREAD_PYTHONS := python-3.8 python-3.13t python-3.14t
RUNTIMES ?= $(PYTHONS) $(UNREAD_PYTHONS) $(addprefix node-,18 20 22 24 26)
CONDA_CREATE = micromamba create --quiet --yes --override-channels --channel conda-forge --prefix

.PHONY: test-runtimes python-layouts

test-runtimes: test-programs $(addprefix $(RUNTIMES_DIR)/,$(RUNTIMES))
	$(AS_TESTER) $(PYTHON) -B tools/runtimes/matrix.py $(addprefix $(RUNTIMES_DIR)/,$(RUNTIMES)) \
		--unread $(UNREAD_PYTHONS)

python-layouts: $(addprefix $(RUNTIMES_DIR)/,$(PYTHONS))
	$(PYTHON) tools/runtimes/python_layouts.py $(addsuffix /bin/python,$^) > $(BUILD)/layouts.inc
	mv $(BUILD)/layouts.inc user/stack/python/layouts.inc

$(RUNTIMES_DIR)/python-%t:
	$(CONDA_CREATE) $(abspath $@) python-freethreading=$*

$(RUNTIMES_DIR)/python-%:
	$(CONDA_CREATE) $(abspath $@) python=$* aiohttp bcrypt gevent twisted uvloop

$(RUNTIMES_DIR)/node-%:
	$(CONDA_CREATE) $(abspath $@) nodejs=$*
