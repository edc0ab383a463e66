# `make install`, `make uninstall` and `make deb`.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc

# PATH under PREFIX, then its source. The program looks for the agent in ../lib.
INSTALLED := \
	bin/loopwatch:$(BUILD)/loopwatch \
	lib/libloopwatch.so:$(BUILD)/libloopwatch.so \
	include/loopwatch.h:include/loopwatch.h \
	lib/pkgconfig/loopwatch.pc:tools/package/loopwatch.pc.in \
	lib/systemd/system/loopwatch.service:tools/package/loopwatch.service.in \
	share/man/man1/loopwatch.1:docs/loopwatch.1.in \
	share/bash-completion/completions/loopwatch:tools/package/completions/loopwatch.bash \
	share/zsh/site-functions/_loopwatch:tools/package/completions/loopwatch.zsh \
	share/fish/vendor_completions.d/loopwatch.fish:tools/package/completions/loopwatch.fish \
	share/doc/loopwatch/examples/alerts.yml:tools/package/alerts.yml \
	$(foreach doc,$(wildcard README.md docs/*.md),share/doc/loopwatch/$(doc):$(doc))
INSTALL_ROOT = '$(DESTDIR)$(PREFIX)'
CONFIG_FILE = '$(DESTDIR)$(SYSCONFDIR)/loopwatch.conf'
FILL_IN = sed -e 's|@PREFIX@|$(PREFIX)|g' -e 's|@SYSCONFDIR@|$(SYSCONFDIR)|g' \
	-e 's|@VERSION@|$(VERSION)|g'

.PHONY: install uninstall deb

install: all
	@set -e; for pair in $(INSTALLED); do \
		from=$${pair#*:}; to=$(INSTALL_ROOT)/$${pair%%:*}; \
		case $$pair in bin/*) mode=755;; *) mode=644;; esac; \
		install -D -m $$mode "$$from" "$$to"; \
		case $$from in *.in) $(FILL_IN) -i "$$to";; esac; \
	done
	@test -e $(CONFIG_FILE) || install -D -m 644 tools/package/loopwatch.conf $(CONFIG_FILE)
	@echo Installed in $(INSTALL_ROOT).

# The config file stays, as it may have been edited.
uninstall:
	@for pair in $(INSTALLED); do $(RM) $(INSTALL_ROOT)/$${pair%%:*}; done

deb: all
	+tools/package/deb/build $(VERSION) $(BUILD)
