#include "client/libminiprof/variables.h"

#include <unistd.h>

#include "client/libminiprof/file.h"
#include "client/libminiprof/pages.h"

static bool is_page(const void *address)
{
	return getpagesize() <= MINIPROF_PAGE_ &&
	       (uintptr_t)address % (uintptr_t)getpagesize() == 0;
}

bool miniprof_variable_share(const struct entry *entry)
{
	if (!miniprof_pages_need(entry->cell) || !miniprof_pages_header())
		return false;
	entry->cell->count = entry->variable ? *entry->variable : entry->kept;
	return !entry->variable ||
	       (is_page(entry->variable) &&
		miniprof_file_map(entry->variable, entry->public.offset, (uint64_t)getpagesize()));
}

void miniprof_variable_attach(struct entry *entry, uint64_t *variable)
{
	const struct segment_header *header = miniprof_pages_header();

	if (entry->public.kind == SEGMENT_PLAIN)
		*variable += entry->kept;
	/* For a fork in another thread, which has already kept the other variables. */
	entry->kept = *variable;
	entry->variable = variable;
	if (header && entry->extent.entries <= header->entry_count &&
	    !miniprof_variable_share(entry))
		miniprof_pages_withdraw();
}

void miniprof_variable_detach(const uint64_t *variable)
{
	TABLE_FOREACH(entry) {
		if (entry->variable == variable) {
			entry->kept = *variable;
			entry->variable = nullptr;
		}
	}
}

void miniprof_variables_keep(void)
{
	TABLE_FOREACH(entry)
		if (entry->variable)
			entry->kept = *entry->variable;
}

bool miniprof_variables_unshare(void)
{
	bool any = false;

	TABLE_FOREACH(entry) {
		if (!entry->variable || !is_page(entry->variable))
			continue;
		if (miniprof_pages_make_private(entry->variable))
			*entry->variable = entry->kept;
		any = true;
	}
	return any;
}
