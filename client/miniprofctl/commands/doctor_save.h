/* Saves a sysroot, for `doctor --save`. */
#pragma once

#include "common/sysroot.h"

/*
 * Copies the files that the daemon reads, without data that identifies the machine, into
 * `directory`, which must be new or empty. Prints the number of files, or returns a negative errno.
 */
[[nodiscard]] int doctor_save_sysroot(const struct sysroot *root, const char *directory,
				      struct error *error);
