#ifndef NM_TESTS_HARNESS_H
#define NM_TESTS_HARNESS_H

#include "base/span.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
