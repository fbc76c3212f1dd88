# make lint                      every linter on every file
# make lint FILES='a.c b.py'     on these files only
# make format                    rewrite the C files as clang-format wants them

FILES = $(shell find .ci core spool archive pipeline inputs outputs ack agent library tools test examples -type f)
TIDY_FLAGS := -Ilibrary -Xclang -analyzer-config -Xclang max-nodes=12000

# $(1) the command, $(2) the files, if there are any
run_on = $(if $(2),@echo $(firstword $(1)); $(1) $(2))

.PHONY: lint format

# Where Debian's eslint has its modules, for a node that is not Debian's.
lint: export NODE_PATH := /usr/share/nodejs

lint: $(OBJECTS) $(TOOL_OBJECTS) $(MAIN_OBJECT)
	$(call run_on,clang-format --dry-run --Werror,$(filter %.c %.h,$(FILES)))
	$(call run_on,tools/check-layers.sh,$(filter %.c %.h,$(FILES)))
	$(call run_on,tools/check-calls.sh,$^)
	$(call run_on,tools/check-guest.sh $(BUILD),$(OBJECTS))
	$(call run_on,flake8,$(filter %.py,$(FILES)))
	$(call run_on,mypy --strict --cache-dir=$(BUILD)/mypy,$(filter-out test/%,$(filter %.py,$(FILES))))
	$(call run_on,shellcheck,$(filter %.sh %.bash .ci/run,$(FILES)))
	$(call run_on,eslint --format unix,$(filter %.js,$(FILES)))
	$(call run_on,tsc --project,$(sort $(dir $(filter %.js %.ts,$(FILES)))))
	@echo clang-tidy; echo $(filter %.c,$(FILES)) | tr ' ' '\n' | xargs -r -P $$(nproc) -I {} \
		clang-tidy --quiet {} -- $(COMPILE_FLAGS) $(TIDY_FLAGS) -fno-caret-diagnostics

format:
	$(call run_on,clang-format -i,$(filter %.c %.h,$(FILES)))
