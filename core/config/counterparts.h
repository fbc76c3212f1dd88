/* What Fluentd, Fluent Bit and Logstash call the things that Holdfast has under other names. */
#pragma once

/* Holdfast's names for another shipper's word, between spaces and the nearest first. Empty if
 * Holdfast has nothing like it, and NULL if the word is not known. */
const char *counterparts_of(const char *word);
