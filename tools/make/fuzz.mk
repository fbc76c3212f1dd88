# make fuzz                                    each parser under libFuzzer, for a minute each
# make fuzz FUZZERS='config' FUZZ_SECONDS=600  some of them, for longer
# make fuzz-short                              all of them for a few seconds, from a fixed seed
# What a fuzzer has learnt, and any input that broke it, stay in build/fuzz/.

FUZZERS ?= $(patsubst test/fuzz/fuzz_%.c,%,$(sort $(wildcard test/fuzz/fuzz_*.c)))
FUZZ_SECONDS ?= 60
FUZZ_CORPUS ?= corpus

.PHONY: fuzz fuzz-short fuzz-all
.PRECIOUS: $(BUILD)/test/fuzz/%.o $(BUILD)/fuzz_%

fuzz:
	tools/scripts/install-packages.sh build fuzz
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang SANITIZE=fuzzer-no-link,address,undefined fuzz-all

fuzz-short:
	rm -rf $(BUILD)/fuzz/short
	$(MAKE) fuzz FUZZ_CORPUS=short FUZZ_SECONDS=3 FUZZ_OPTIONS='-seed=1 -runs=50000'

fuzz-all: $(FUZZERS:%=run-fuzzer-%)

$(BUILD)/fuzz_%: $(BUILD)/test/fuzz/fuzz_%.o $(LIBRARY)
	@$(CC) $(CFLAGS) -fsanitize=fuzzer -Wl,--as-needed -o $@ $^ $(LIBRARIES)

run-fuzzer-%: $(BUILD)/fuzz_%
	@mkdir -p $(BUILD)/$(FUZZ_CORPUS)/$*
	@$< -max_total_time=$(FUZZ_SECONDS) $(FUZZ_OPTIONS) -timeout=20 -artifact_prefix=$(BUILD)/$*- \
		$(BUILD)/$(FUZZ_CORPUS)/$* $(wildcard test/fuzz/seeds/$*) 2>$(BUILD)/$*.log || \
		{ tail -n 60 $(BUILD)/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 $(BUILD)/$*.log)"

-include $(wildcard $(BUILD)/test/fuzz/*.d)
