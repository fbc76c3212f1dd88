# make cross    build for armhf and arm64, and test both under qemu-user:
#               the unit tests, a shipment, and spools carried to and from this machine
# make month    a device on armhf is offline for 30 days, and then reaches a centre and a bucket
#               DAYS=3 is shorter, and CORPUS=folder takes the lines of folder/*.log

ARCHITECTURES ?= armhf arm64
TRIPLET_armhf := arm-linux-gnueabihf
TRIPLET_arm64 := aarch64-linux-gnu
QEMU_armhf := qemu-arm
QEMU_arm64 := qemu-aarch64
# Debian's armhf does not assume NEON; it is turned on here so that it is tested.
CROSS_CFLAGS_armhf := -mfpu=neon

sysroot = $(abspath $(BUILD)/sysroot-$*)
cross_libraries = $(sysroot)/usr/lib/$(TRIPLET_$*)
emulator = $(QEMU_$*) -L $(sysroot)
foreign_holdfast = FOREIGN_HOLDFAST='$(emulator) $(abspath $(BUILD)/$*/holdfast)'
cross_make = PKG_CONFIG_SYSROOT_DIR=$(sysroot) \
	PKG_CONFIG_LIBDIR=$(cross_libraries)/pkgconfig:$(sysroot)/usr/share/pkgconfig \
	$(MAKE) BUILD=$(BUILD)/$* CC=$(TRIPLET_$*)-gcc AR=$(TRIPLET_$*)-ar \
	CPPFLAGS='--sysroot=$(sysroot) $(CROSS_CFLAGS_$*)' EMULATOR='$(emulator)' \
	LDFLAGS='--sysroot=$(sysroot) -Wl,-rpath-link=$(cross_libraries):$(sysroot)/lib/$(TRIPLET_$*)'

.PHONY: cross cross-tools month
.PRECIOUS: $(BUILD)/sysroot-%/ready

cross: $(ARCHITECTURES:%=cross-%)

cross-tools:
	tools/scripts/install-packages.sh test cross

$(BUILD)/sysroot-%/ready: | cross-tools
	tools/scripts/make-sysroot.sh $* $(@D)
	touch $@

cross-%: $(BUILD)/sysroot-%/ready $(BINARY)
	+$(cross_make) all unit
	$(foreign_holdfast) $(PYTEST) test/cross

month: month-armhf

month-%: $(BUILD)/sysroot-%/ready $(BINARY) bucket-peers
	+$(cross_make) all
	PYTHONPATH=tools WEED=$(WEED) FOREIGN_CC=$(TRIPLET_$*)-gcc $(foreign_holdfast) \
		$(PYTEST) --capture=sys --timeout=0 --basetemp=$(BUILD)/month test/month
