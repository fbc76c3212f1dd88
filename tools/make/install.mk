# make install    the binary, manual pages, bash completion, systemd unit, examples and library
# make deb        the same as three Debian packages, in build/
# make man        bring the manual pages and the completion up to date with the settings tables
# make demo       ship made-up logs through a spool to a file

VERSION := $(shell cut -s -d '"' -f 2 core/base/version.h)
SHARE = $(DESTDIR)$(PREFIX)/share
LIBDIR ?= $(PREFIX)/lib

# $(1) pkg-config modules
files_of = $(realpath $(foreach flag,$(shell $(PKG_CONFIG) --libs-only-l $(1)), \
	$(shell $(CC) -print-file-name=$(flag:-l%=lib%.so))))

.PHONY: install install-command install-library install-headers deb man demo test-packaging

install: install-command install-library install-headers

install-command: $(BINARY)
	install -D -m 755 $(BINARY) $(DESTDIR)$(PREFIX)/bin/holdfast
	install -D -m 644 man/holdfast.1 $(SHARE)/man/man1/holdfast.1
	install -D -m 644 man/holdfast.yml.5 $(SHARE)/man/man5/holdfast.yml.5
	install -D -m 644 tools/packaging/completion.bash $(SHARE)/bash-completion/completions/holdfast
	install -D -m 644 -t $(SHARE)/doc/holdfast README.md LICENSE
	install -D -m 644 -t $(SHARE)/doc/holdfast/docs docs/*.md docs/*.png
	install -D -m 644 -t $(SHARE)/doc/holdfast/examples examples/*.yml
	install -D -m 644 -t $(SHARE)/doc/holdfast/examples/kubernetes examples/kubernetes/*.yaml
	install -D -m 644 -t $(SHARE)/doc/holdfast/examples/library \
		examples/library/*.c examples/library/*.yml
	install -D -m 644 tools/packaging/sysusers.conf $(DESTDIR)$(PREFIX)/lib/sysusers.d/holdfast.conf
	install -d $(DESTDIR)$(PREFIX)/lib/systemd/system
	sed 's|/usr/bin/holdfast|$(PREFIX)/bin/holdfast|' tools/packaging/holdfast.service \
		>$(DESTDIR)$(PREFIX)/lib/systemd/system/holdfast.service

install-library: $(SHARED_LIBRARY)
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(SHARED_LIBRARY)

install-headers:
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include library/holdfast.h
	install -D -m 644 -t $(SHARE)/man/man3 man/holdfast.3
	install -d $(DESTDIR)$(LIBDIR)/pkgconfig
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/libholdfast.so
	sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' \
		library/holdfast.pc.in >$(DESTDIR)$(LIBDIR)/pkgconfig/holdfast.pc
	chmod 644 $(DESTDIR)$(LIBDIR)/pkgconfig/holdfast.pc

# $(1) the package
staged_in = PREFIX=/usr LIBDIR=/usr/lib/$$($(CC) -print-multiarch) DESTDIR=$(BUILD)/deb/debian/$(1)

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install-command $(call staged_in,holdfast)
	$(MAKE) install-library $(call staged_in,libholdfast1)
	$(MAKE) install-headers $(call staged_in,libholdfast-dev)
	tools/packaging/build-deb.sh $(BUILD)/deb $(VERSION) $(BUILD) \
		'$(call files_of,$(HTTP_MODULES))' \
		'$(call files_of,$(filter-out $(HTTP_MODULES),$(LOADED_MODULES)))'

man: $(BINARY)
	$(PYTHON) tools/scripts/manual.py $(BINARY)

demo: $(BINARY)
	@tools/scripts/demo.sh $(BINARY) $(BUILD)/demo

test-packaging: all
	tools/scripts/install-packages.sh test packaging
	$(PYTEST) test/packaging
