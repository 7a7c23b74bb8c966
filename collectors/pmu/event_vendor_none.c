/* For a build without libpfm4. */
#include <errno.h>

#include "collectors/pmu/event_vendor.h"

int vendor_event_encode(const struct event_encoder *, const char *)
{
	return -ENOENT;
}

void vendor_event_visit_names(event_visitor *, void *)
{
}

void vendor_event_unload_library(void)
{
}
