#include "config/http_address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"

int http_address_parse(struct http_address *address, const char *text)
{
	const char *colon = strrchr(text, ':');
	const char *digits = colon ? colon + 1 : text;
	size_t length = colon ? (size_t)(colon - text) : 0;
	AUTO_FREE char *typed = xstrndup(text, length);
	const char *host = length && strcasecmp(typed, "localhost") != 0 ? typed : "127.0.0.1";
	char *end;
	unsigned long port = strtoul(digits, &end, 10);

	if (!isdigit((unsigned char)*digits) || *end || port < 1 || port > UINT16_MAX)
		return -EINVAL;
	memset(address, 0, sizeof(*address));
	snprintf(address->text, sizeof(address->text), "%s:%lu", host, port);
	if (typed[0] == '[' && typed[length - 1] == ']') {
		typed[length - 1] = '\0';
		address->socket.v6.sin6_family = AF_INET6;
		address->socket.v6.sin6_port = htons((uint16_t)port);
		return inet_pton(AF_INET6, typed + 1, &address->socket.v6.sin6_addr) ? 0 : -EINVAL;
	}
	address->socket.v4.sin_family = AF_INET;
	address->socket.v4.sin_port = htons((uint16_t)port);
	return inet_pton(AF_INET, host, &address->socket.v4.sin_addr) ? 0 : -EINVAL;
}
