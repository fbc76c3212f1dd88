# make bench                          every case, on generated logs
# make bench CORPUS=folder            on the lines of folder/*.log
# make bench FLUENT_BIT=path          beside Fluent Bit as well as rsyslog and syslog-ng
# make bench BENCH='plain --rounds 5' some cases; BENCH=--help lists them

.PHONY: bench

$(BUILD)/simulate_years: $(BUILD)/tools/bench/simulate_years.o $(LIBRARY)
	@$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $^ $(LIBRARIES)

$(BUILD)/publish: $(BUILD)/tools/bench/publish.o $(SHARED_LIBRARY)
	@$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-rpath,'$$ORIGIN' -o $@ $^ -pthread

-include $(wildcard $(BUILD)/tools/bench/*.d)

# Debian's packages of rsyslog and syslog-ng exclude each other, so this one is only unpacked.
$(BUILD)/syslog-ng:
	rm -rf $@.part && mkdir -p $@.part
	cd $@.part && apt-get download -qq syslog-ng-core && dpkg-deb --extract *.deb .
	mv $@.part $@

bench: $(BINARY) $(BUILD)/simulate_years $(BUILD)/publish
	tools/scripts/install-packages.sh bench
	@$(MAKE) --no-print-directory --silent $(BUILD)/syslog-ng
	PYTHONPATH=tools $(PYTHON) -m bench --holdfast $(BINARY) --work $(BUILD)/bench \
		--syslog-ng $(BUILD)/syslog-ng $(if $(CORPUS),--corpus $(CORPUS)) \
		$(if $(FLUENT_BIT),--fluent-bit $(FLUENT_BIT)) $(BENCH)
