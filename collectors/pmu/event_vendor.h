/*
 * The names in the vendors' manuals, such as INST_RETIRED:ANY_P, through libpfm4. The library uses
 * 2 MB, so it is loaded on first use. It stays loaded, since versions after 4.13 leak memory at
 * each initialization. Without it, no name is known. Any thread may call these.
 */
#pragma once

#include "collectors/pmu/event_terms.h"

/*
 * Appends the codes. Returns -ENOENT, and no message, for a name that libpfm4 does not have for
 * the CPU that this runs on, and -EOPNOTSUPP, with the reason, for one that cannot be counted.
 */
int vendor_event_encode(const struct event_encoder *encoder, const char *name);
/* Visits the core's events, as EVENT:UMASK where they have unit masks. */
void vendor_event_visit_names(event_visitor *visit, void *context);
void vendor_event_unload_library(void);
