# make image                               an OCI image, as build/holdfast-image.tar
# make image IMAGE=example.org/holdfast:1  under another name

IMAGE ?= localhost/holdfast:$(VERSION)

.PHONY: image

image: $(BINARY)
	strip -o $(BUILD)/holdfast-stripped $(BINARY)
	$(PYTHON) tools/packaging/build-image.py $(IMAGE) $(BUILD)/holdfast-image.tar \
		$(BUILD)/holdfast-stripped $(call files_of,$(LOADED_MODULES))
