# make            build build/holdfast and the library; installs nothing
# make deps       install the Debian packages that building and testing need
# make demo       ship sample logs through a spool and show the status
# make test       unit tests, then tests of the real binary
# make lint       formatting, static analysis, layering
# make install    honours PREFIX and DESTDIR
# Further targets are in tools/make/.

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
BUILD ?= build
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
WITH_KAFKA ?= 1
WITH_REDIS ?= 1
WITH_JOURNALD ?= 1

# `make deps test` must install before it builds, also with -j.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
AFTER_DEPS := deps
endif

MODULES := lmdb libzstd libuv libcjson yaml-0.1 libpcre2-8 zlib libisal openssl msgpack libxxhash
# Only their headers are built against; see core/base/shared_library.h.
HTTP_MODULES := libcurl libmicrohttpd
LOADED_MODULES := $(HTTP_MODULES) lua5.4 sqlite3
SOURCES := $(sort $(shell find core spool archive pipeline inputs outputs ack agent library -name '*.c'))
TOOL_SOURCES := $(sort $(wildcard tools/cli/*.c tools/commands/*.c))

# $(1) switch, $(2) pkg-config module, $(3) the sources that need it
define optional
ifeq ($$($(1)),1)
LOADED_MODULES += $(2)
else
SOURCES := $$(filter-out $(3),$$(SOURCES))
endif
DEFINES += -D$(1)=$$($(1))
endef
$(eval $(call optional,WITH_KAFKA,rdkafka,outputs/kafka/%))
$(eval $(call optional,WITH_REDIS,hiredis,inputs/redis%))
$(eval $(call optional,WITH_JOURNALD,libsystemd,inputs/journald%))

DEFINES += -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DSYSCONFDIR='"$(SYSCONFDIR)"'
WARNINGS := -Wall -Wextra -Wpedantic -Werror -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wcast-qual -Wwrite-strings -Wpointer-arith \
	-Wno-unused-parameter -Wno-format-truncation -Wno-overlength-strings -Wno-unknown-warning-option

# Asked for when first used, and only once, so that `deps` can come before.
LIBRARY_CFLAGS = $(eval LIBRARY_CFLAGS := $$(patsubst -I%,-isystem %, \
	$$(shell $(PKG_CONFIG) --cflags $(MODULES) $(LOADED_MODULES))))$(LIBRARY_CFLAGS)
LIBRARIES = $(shell $(PKG_CONFIG) --libs $(MODULES)) -lm -pthread
# The same objects make the binary and the shared library.
CODE_FLAGS := -std=c11 -fPIC -fvisibility=hidden
COMPILE_FLAGS = $(CODE_FLAGS) -I. -I$(BUILD)/generated $(DEFINES) $(LIBRARY_CFLAGS) $(WARNINGS) $(CPPFLAGS)

ifdef SANITIZE
override CFLAGS := -O1 -g1 -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
# Or it guesses where the thread-local data of a loaded library ends, and at times crashes.
export ASAN_OPTIONS := intercept_tls_get_addr=0
endif

OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
TOOL_OBJECTS := $(TOOL_SOURCES:%.c=$(BUILD)/%.o)
MAIN_OBJECT := $(BUILD)/tools/main.o
LIBRARY := $(BUILD)/libholdfast.a
SONAME := libholdfast.so.1
SHARED_LIBRARY := $(BUILD)/$(SONAME)
BINARY := $(BUILD)/holdfast

.PHONY: all deps libraries clean FORCE
.DELETE_ON_ERROR:

all: $(BINARY) $(SHARED_LIBRARY)

# It has a copy of the library, so that it is one file to carry.
$(BINARY): $(MAIN_OBJECT) $(TOOL_OBJECTS) $(OBJECTS)
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $^ $(LIBRARIES)

# It is never unloaded, as a thread that an agent has abandoned may still be in it.
$(SHARED_LIBRARY): library/holdfast.map $(TOOL_OBJECTS) $(OBJECTS)
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $(filter %.o,$^) \
		-Wl,-soname,$(SONAME),--version-script=$<,-z,nodelete,--as-needed $(LIBRARIES)

# For tests and tools, which call what is not exported.
$(LIBRARY): $(OBJECTS)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(COMPILE_FLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Rewritten only when the flags change, which then rebuilds everything.
FLAGS_IN_USE = $(CC) $(CODE_FLAGS) $(DEFINES) $(CPPFLAGS) $(CFLAGS)
$(BUILD)/flags: FORCE | libraries
	@mkdir -p $(@D)
	@echo '$(FLAGS_IN_USE)' | cmp -s - $@ || echo '$(FLAGS_IN_USE)' >$@

libraries: $(AFTER_DEPS)
	@PKG_CONFIG='$(PKG_CONFIG)' tools/scripts/require-libraries.sh $(MODULES) $(LOADED_MODULES)

deps:
	tools/scripts/install-packages.sh build test

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard tools/make/*.mk))
-include $(OBJECTS:.o=.d) $(TOOL_OBJECTS:.o=.d) $(MAIN_OBJECT:.o=.d)
