#pragma once

#include <stdint.h>

/* Spreads every bit of the number over the result. The constants are SplitMix64's. */
static inline uint64_t hash_mix(uint64_t number)
{
	number += UINT64_C(0x9e3779b97f4a7c15);
	number = (number ^ number >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	number = (number ^ number >> 27) * UINT64_C(0x94d049bb133111eb);
	return number ^ number >> 31;
}

static inline uint64_t hash_add(uint64_t hash, uint64_t number)
{
	return hash_mix(hash_mix(hash) ^ number);
}

static inline uint64_t hash_add_text(uint64_t hash, const char *text)
{
	do
		hash = hash_add(hash, (unsigned char)*text);
	while (*text++);
	return hash;
}
