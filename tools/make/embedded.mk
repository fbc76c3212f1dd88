# The files that EMBED_TEXT builds into an object.

$(BUILD)/pipeline/parsing/grok_pattern.o: pipeline/parsing/grok_patterns.txt
$(BUILD)/pipeline/modules/catalog.o: $(wildcard pipeline/modules/*.yml)
$(BUILD)/pipeline/parsing/time_names.o: pipeline/parsing/time_names.txt
$(BUILD)/outputs/http/elasticsearch_template.o: $(wildcard outputs/http/elasticsearch_*.json)
$(BUILD)/pipeline/lua/sandbox.o: pipeline/lua/prelude.lua
$(BUILD)/agent/status/page_files.o: $(wildcard agent/status/page/*)
