/*
 * Reads an application's file. Its owner can change it at any moment, so it is never mapped, and
 * everything is copied before it is checked.
 */
#pragma once

#include "collectors/apps/app.h"

/* False if the file is not, or not yet, a segment. */
bool segment_read_header(int fd, struct segment_header *header);

/*
 * Adds the file's series to the application, and the pages read to `page_count`. Returns nullptr,
 * or why the file cannot be read, as text that follows "the user ...".
 */
const char *segment_read(int fd, const struct segment_header *header,
			 const struct app_reading *reading, struct app *app, size_t *page_count);
