/* The back end that programs x86 counters itself. docs/msr.md has its rules and limits. */
#pragma once

#include "collectors/counters/backend.h"
#include "collectors/counters/msr_access.h"

/*
 * Initializes the process's single MSR back end, or sets `error` to why it is unsupported.
 * `fallback` provides the clock and every event that has no known registers.
 */
[[nodiscard]] int msr_backend_start(const struct backend **backend, const struct backend *fallback,
				    const struct msr_access *access, const struct sysroot *root,
				    struct error *error);
/* Call after closing all its groups. Does nothing if it was not started. */
void msr_backend_stop(void);
