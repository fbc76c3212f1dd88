# A file that EMBED_TEXT builds into an object.

$(BUILD)/pipeline/parsing/time_names.o: pipeline/parsing/time_names.txt
