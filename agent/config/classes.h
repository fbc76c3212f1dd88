/* `spool.classes`, and what follows from the classes that each input can feed. */
#pragma once

#include "agent/config/config.h"

/* The keys of one class. */
extern const struct setting class_settings[];

/* Fills spool.classes and routing.class_names from the section. */
int classes_load(struct config *config, struct err *err);

/* The settings of `default`, or of a class of the configuration. `holdfast` keeps its events as
 * long as `default` does. */
struct class_config classes_get(const struct config *config, unsigned class_index);

/* Refuses a configuration without outputs unless all that is read is retained. Needs the pipeline.
 */
int classes_check_kept(const struct config *config, struct err *err);

/* Warns of each input in which a class that is full would hold up a higher one. */
void classes_warn_of_blocking(const struct config *config);
