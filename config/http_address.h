/* Where HTTP is served. */
#pragma once

#include <netinet/in.h>

struct http_address {
	/* Of family AF_UNSPEC while HTTP is off. */
	union {
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} socket;
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* Takes PORT, IPV4:PORT, [IPV6]:PORT or localhost:PORT. Returns -EINVAL for all else. */
[[nodiscard]] int http_address_parse(struct http_address *address, const char *text);
