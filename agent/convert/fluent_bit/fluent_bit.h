/* The reader of Fluent Bit's configurations, classic and YAML. It follows Fluent Bit 5.1. */
#pragma once

#include "agent/convert/converter.h"

void fluent_bit_convert(struct converter *converter, const char *path, struct str text);
