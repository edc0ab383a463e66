/* Prometheus metrics, served over HTTP from a thread of their own. */
#pragma once

#include "base/clock.h"
#include "stall/record.h"

/* The sink wants pulses at least this often. */
#define METRICS_PULSE_NS NS_PER_S

struct metrics;

/* `address` is one that parse_address() takes. On failure the reason has been printed. */
int metrics_open(const char *address, struct metrics **out);
struct sink *metrics_sink(struct metrics *metrics);
void metrics_close(struct metrics *metrics); /* takes NULL */
