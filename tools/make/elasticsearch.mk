# EMBED_TEXT builds the mappings and the ingest pipeline into this object.

$(BUILD)/outputs/elasticsearch_template.o: $(wildcard outputs/elasticsearch_*.json)
