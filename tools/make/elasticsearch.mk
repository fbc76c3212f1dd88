# EMBED_TEXT builds the mappings and the ingest pipeline into this object.

$(BUILD)/outputs/http/elasticsearch_template.o: $(wildcard outputs/http/elasticsearch_*.json)
