#pragma once

#define HOLDFAST_VERSION "2.0.0"
