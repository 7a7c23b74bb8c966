/* CPU lists, CPU masks, durations and HTTP addresses: each input is tried as all four. */
#include <errno.h>

#include "common/duration.h"
#include "common/idset.h"
#include "config/http_address.h"
#include "tests/fuzz/fuzz.h"

static void check_set(int (*parse)(struct idset *, const char *), const char *text)
{
	AUTO(idset_clear) struct idset set = {};
	AUTO(idset_clear) struct idset again = {};
	AUTO_FREE char *formatted = nullptr;
	int r;

	idset_add(&set, 7);
	r = parse(&set, text);
	if (r < 0) {
		assert(r == -EINVAL || r == -ERANGE);
		assert(idset_count(&set) == 1 && idset_has(&set, 7));
		return;
	}
	assert(idset_last(&set) <= IDSET_LARGEST_ID);
	formatted = idset_format(&set);
	r = idset_parse(&again, formatted);
	assert(r == 0 && idset_equal(&set, &again));
}

static void check_duration(const char *text)
{
	uint64_t ns, again;
	int r = duration_parse(text, &ns);

	if (r < 0) {
		assert(r == -EINVAL || r == -ERANGE);
		return;
	}
	/* Two units are shown, and the second is at most a seventh of the first. */
	r = duration_parse(duration_format(ns).text, &again);
	assert(r == 0 && again <= ns && ns - again <= ns / 7);
}

static void check_address(const char *text)
{
	struct http_address address = {}, again = {};
	int r;

	if (http_address_parse(&address, text) < 0)
		return;
	r = http_address_parse(&again, address.text);
	assert(r == 0 && strcmp(address.text, again.text) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)data, size);

	check_set(idset_parse, text);
	check_set(idset_parse_mask, text);
	check_duration(text);
	check_address(text);
	return 0;
}
