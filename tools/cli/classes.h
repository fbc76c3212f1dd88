/* Classes in a status document. */
#pragma once

#include "core/base/report.h"
#include "spool/spool.h"

/* False if the spool has only the built-in classes, which people then need not hear of. */
bool status_has_classes(const cJSON *status);

/* The item of spool.classes with this name. The error gives the nearest. */
int status_find_class(const cJSON *status, const char *name, const cJSON **class, struct err *err);

/* The item of an output's "classes" with this name, or NULL. */
const cJSON *output_class(const cJSON *output, const char *name);
