/* The end of the text view: totals, losses and the ranked groups. */
#pragma once

#include "output/renderer.h"

void text_summary(const struct summary *summary, const struct groups *groups,
		  const struct render_options *options, GString *out);
