/* libevent reads its clocks once for each batch of callbacks, and forgets them between passes. */
#include "../core/real.h"
#include "base.h"
#include "baton.h"

int evutil_gettime_monotonic_(struct evutil_monotonic_timer *timer, struct timeval *now);

/* The exact time is a right answer for any other base too. */
static atomic_bool wants_exact_time;

/* Time stands still between the passes of a batch, or timers could keep it from ever ending. */
int evutil_gettime_monotonic_(struct evutil_monotonic_timer *timer, struct timeval *now)
{
	int err = 0;

	if (!turn.in_pass)
		return REAL(evutil_gettime_monotonic_)(timer, now);
	if (turn.base->polling)
		err = REAL(evutil_gettime_monotonic_)(timer, &turn.base->polled_at);
	*now = turn.base->polled_at;
	return err;
}

int event_base_gettimeofday_cached(struct event_base *real, struct timeval *now)
{
	BATON_SCOPE();
	struct base *base = wants_exact_time ? NULL : baton_base(real);
	int err = 0;

	if (!base)
		return REAL(event_base_gettimeofday_cached)(real, now);
	if (!timerisset(&base->time_of_day))
		err = REAL(event_base_gettimeofday_cached)(real, &base->time_of_day);
	*now = base->time_of_day;
	return err;
}

int event_base_update_cache_time(struct event_base *real)
{
	BATON_SCOPE();
	struct base *base = baton_base(real);

	if (base)
		timerclear(&base->time_of_day);
	return REAL(event_base_update_cache_time)(real);
}

int event_config_set_flag(struct event_config *config, int flag)
{
	if (flag & EVENT_BASE_FLAG_NO_CACHE_TIME)
		wants_exact_time = true;
	return REAL(event_config_set_flag)(config, flag);
}
