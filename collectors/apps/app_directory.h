/* The directory of the applications' segments: finds them, reads them and removes expired ones. */
#pragma once

#include "collectors/apps/app.h"
#include "common/sysroot.h"

struct app_directory;

/* Creates the directory if it is missing, as it is for a private daemon. */
struct app_directory *app_directory_open(const char *socket_path, const struct sysroot *root);
void app_directory_close(struct app_directory *directory);
bool app_directory_is_empty(const struct app_directory *directory);
/*
 * Removes the files of processes that exited `keep_ns` ago. Also fills `reading`, which has its
 * nodes set, unless that is nullptr.
 */
void app_directory_scan(struct app_directory *directory, uint64_t now, uint64_t keep_ns,
			struct app_reading *reading);
