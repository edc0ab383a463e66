/*
 * evdns serves every connection from the same sockets and timers, and would merge all their trees.
 * So its own events form a neutral tree, which the baton alone protects: they never call the
 * application. Each reply is then called back in the tree that asked for it.
 */
#include <stdlib.h>

#include "base.h"
#include "baton.h"
#include "wrapper.h"

/* Given to evdns in place of the application's argument. It is also the key of a task. */
struct lookup {
	struct base *base;
	any_function *callback;
	long arg;
};

static long as_resolver(any_function *real, long arguments[6], unsigned int unused)
{
	bool nested = task_in_resolver;
	long result;

	task_in_resolver = true;
	result = wrapper_guard(real, arguments, 0);
	task_in_resolver = nested;
	return result;
}

static struct lookup *begin_lookup(struct base *base, void *callback, long arg)
{
	struct lookup *lookup = malloc(sizeof(*lookup));
	struct task *task;

	loop_lock(base->loop);
	task = lookup ? task_get(base, lookup) : NULL;
	if (task) {
		member_leave(base->loop, &task->member);
		task->lookup = true;
		task_register(base, task);
	} else {
		loop_refuse(base->loop, LOOPWATCH_REASON_NO_ROOM);
	}
	loop_unlock(base->loop);
	if (lookup)
		*lookup = (struct lookup){ base, callback, arg };
	return lookup;
}

static void end_lookup(struct lookup *lookup)
{
	loop_lock(lookup->base->loop);
	task_forget(lookup->base, lookup);
	loop_unlock(lookup->base->loop);
	free(lookup);
}

static void reply(long result, long type, long count, long ttl, long addresses,
		  struct lookup *lookup)
{
	struct lookup asked = *lookup;

	end_lookup(lookup);
	asked.callback(result, type, count, ttl, addresses, asked.arg);
}

/* All four take a resolver, a question, flags, a callback and its argument. */
static long resolve(any_function *real, long arguments[6], unsigned int unused)
{
	void *callback = trampoline_wrap((void *)arguments[3], ROLE_CALLBACK);
	struct lookup *lookup = turn.base ? begin_lookup(turn.base, callback, arguments[4]) : NULL;
	long request;

	arguments[3] = lookup ? (long)reply : (long)callback;
	if (lookup)
		arguments[4] = (long)lookup;
	request = as_resolver(real, arguments, 0);
	if (lookup && !request)
		end_lookup(lookup);
	return request;
}

WRAPPER(evdns_base_resolve_ipv4, resolve, 0)
WRAPPER(evdns_base_resolve_ipv6, resolve, 0)
WRAPPER(evdns_base_resolve_reverse, resolve, 0)
WRAPPER(evdns_base_resolve_reverse_ipv6, resolve, 0)

#define RESOLVER(name) WRAPPER(name, as_resolver, 0)

RESOLVER(evdns_base_clear_host_addresses)
RESOLVER(evdns_base_clear_nameservers_and_suspend)
RESOLVER(evdns_base_count_nameservers)
RESOLVER(evdns_base_free)
RESOLVER(evdns_base_get_nameserver_addr)
RESOLVER(evdns_base_load_hosts)
RESOLVER(evdns_base_nameserver_add)
RESOLVER(evdns_base_nameserver_ip_add)
RESOLVER(evdns_base_nameserver_sockaddr_add)
RESOLVER(evdns_base_new)
RESOLVER(evdns_base_resolv_conf_parse)
RESOLVER(evdns_base_resume)
RESOLVER(evdns_base_search_add)
RESOLVER(evdns_base_search_clear)
RESOLVER(evdns_base_search_ndots_set)
RESOLVER(evdns_base_set_option)
RESOLVER(evdns_cancel_request)
