# make test                   everything but the long and the interoperability tests
# make test-sanitized         the same under AddressSanitizer and UndefinedBehaviorSanitizer
# make test-sanitized-short   there, only the first case of each test of the real binary
# make test-threads           the tests of the real binary under ThreadSanitizer
# make test-threads-short     those of them that start the most threads
# make torture                the long forms: 1,000 kills, 100 power cuts, a soak
# make system TESTS='-k name' some of the tests of the real binary

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard test/unit/test_*.c)))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard test/unit/support/*.c))
UNIT_SUPPORT_LIBRARY := $(BUILD)/test/libsupport.a
PYTEST = HOLDFAST=$(abspath $(BINARY)) $(PYTHON) -m pytest
TEST_JOBS ?= 4

.PHONY: test test-sanitized test-sanitized-short test-threads test-threads-short torture unit system
.SECONDARY: $(UNIT_TESTS:=.o)

test: all unit
	@$(MAKE) system

test-sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized SANITIZE=address,undefined test

test-sanitized-short:
	$(MAKE) test-sanitized TESTS=--first-cases

# ThreadSanitizer misses the C11 threads of librdkafka, and overlapping replays take it too long.
THREAD_TESTS ?= test_
test-threads:
	$(MAKE) BUILD=$(BUILD)/threads SANITIZE=thread system \
		TESTS='-k "($(THREAD_TESTS)) and not (kafka or overlapping)"'

MOST_THREADED := test_control or test_file_console or test_life_cycle or test_spool_dead_letters \
	or test_spool_keeping or test_stopping or test_tcp_output or test_waiting \
	or test_two_agents

test-threads-short:
	$(MAKE) test-threads THREAD_TESTS='$(MOST_THREADED)'

torture: all
	TORTURE=1 $(PYTEST) -n $(TEST_JOBS) -m torture --timeout=3600 -rP test/system $(TESTS)

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $(EMULATOR) $$test; done

system: all
	$(PYTEST) -n $(TEST_JOBS) test/system $(TESTS)

$(UNIT_SUPPORT_LIBRARY): $(UNIT_SUPPORT)
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) rcs $@ $^

$(UNIT_TESTS): %: %.o $(UNIT_SUPPORT_LIBRARY) $(LIBRARY)
	@$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $^ $(LIBRARIES) -lcmocka

-include $(UNIT_TESTS:=.d) $(UNIT_SUPPORT:.o=.d)
