# `make test`. Another .mk adds a suite with `TEST_SUITES += target`, and something that the system
# tests need built with `test-programs: file`.

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# Root, with the caller's PATH: that is where their Node is.
AS_TESTER = $(SUDO) env PATH="$$PATH:/usr/sbin" LOOPWATCH_BUILD=$(abspath $(BUILD))
PYTEST = $(PYTHON) -B -m pytest -c tests/system/pytest.ini

.PHONY: test test-unit test-system test-programs

# One after the other, so that no suite disturbs another's timing.
test: test-programs $(UNIT_TESTS)
	@for suite in test-unit $(TEST_SUITES) test-system; do \
		$(MAKE) --no-print-directory $$suite || exit; \
	done

test-unit: $(UNIT_TESTS)
	@for program in $^; do $$program || exit; done

test-system: test-programs
	$(AS_TESTER) $(PYTEST) $(or $(TESTS),tests/system)

test-programs: all
