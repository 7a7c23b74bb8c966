/* Whether counters can be programmed directly on this machine. */
#pragma once

#include "collectors/counters/msr_encode.h"

/*
 * Fills `features`, or sets `error` to the cause and the fix. The last test writes a free select
 * register, without enabling it, and restores it.
 */
[[nodiscard]] int msr_check_support(const struct msr_access *access, const struct sysroot *root,
				    struct msr_features *features, struct error *error);
