/* For people: what an export's manifest says that it has and lacks. */
#pragma once

#include "core/base/cjson.h"

void coverage_print(const cJSON *manifest);
