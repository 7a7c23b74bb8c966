/* The listening socket: systemd's, or one of our own. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

struct listener {
	int fd;
	/* Set only for a file that we created. */
	char *path;
	ino_t inode;
};

/* Replaces a stale socket, but never one in use or any other kind of file. */
int listener_open(struct listener *listener, const char *path, struct error *error);
void listener_close(struct listener *listener);
