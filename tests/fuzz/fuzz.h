/* What the libFuzzer targets share. A broken invariant aborts, which makes the input a finding. */
#pragma once

#include <assert.h>
#include <jansson.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* By Jansson's judgement, and not the project's own. */
static inline bool is_utf8(const char *text, size_t size)
{
	json_auto_t *string = json_stringn(text, size);

	return string != nullptr;
}

static inline bool is_name(const char *text)
{
	return text[0] && is_utf8(text, strlen(text));
}

static inline bool is_json_line(const char *line, size_t size)
{
	json_auto_t *object = json_loadb(line, size, JSON_REJECT_DUPLICATES, nullptr);

	return json_is_object(object) && memchr(line, '\n', size) == line + size - 1;
}

/* A descriptor of a file in memory. */
static inline int file_of(const void *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);
	ssize_t written = write(fd, data, size);

	assert(written == (ssize_t)size);
	return fd;
}

/* Searching a real CPU's events for a suggestion would take all the time. */
static inline void use_small_vendor_table(void)
{
	setenv("LIBPFM_FORCE_PMU", "ix86arch", 1);
}
