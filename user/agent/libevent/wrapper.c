/*
 * The functions that can reach what a base's trees share, or that are given callbacks, and need
 * nothing more. tests/system/libevent_functions.txt accounts for those that have no wrapper.
 */
#include "wrapper.h"

#include "../core/registry.h"
#include "baton.h"
#include "events.h"

long wrapper_guard(any_function *real, long arguments[6], unsigned int callbacks)
{
	long *a = arguments;

	for (; callbacks; callbacks &= callbacks - 1) {
		long *callback = &a[__builtin_ctz(callbacks)];

		*callback = (long)trampoline_wrap((void *)*callback, ROLE_CALLBACK);
	}
	BATON_SCOPE();

	return real(a[0], a[1], a[2], a[3], a[4], a[5]);
}

static long refuse(any_function *real, long arguments[6], enum loopwatch_reason reason)
{
	registry_refuse_all(reason);
	return wrapper_guard(real, arguments, 0);
}

static long replace(any_function *real, const long a[6], void *replacement)
{
	return ((any_function *)replacement)(a[0], a[1], a[2], a[3], a[4], a[5]);
}

/* Other libraries use these plain names too, for functions with other arguments and results. */
WRAPPER(event_active, replace, events_active)
WRAPPER(event_add, replace, events_add)
WRAPPER(event_assign, replace, events_assign)
WRAPPER(event_del, replace, events_del)
WRAPPER(event_finalize, replace, events_finalize)
WRAPPER(event_free, replace, events_free)
WRAPPER(event_pending, replace, events_pending)

#define UNCOVERED(name, reason) WRAPPER(name, refuse, LOOPWATCH_REASON_LIBEVENT_##reason)

UNCOVERED(bufferevent_openssl_filter_new, TLS)
UNCOVERED(bufferevent_openssl_socket_new, TLS)
UNCOVERED(bufferevent_rate_limit_group_new, RATE_GROUP)
UNCOVERED(evbuffer_add_buffer_reference, SHARED_BUFFER)
UNCOVERED(evbuffer_enable_locking, SHARED_BUFFER)
UNCOVERED(evrpc_init, RPC)
UNCOVERED(evrpc_pool_new, RPC)

GUARDED_WITH_CALLBACKS(bufferevent_setcb, ARG(1) | ARG(2) | ARG(3))
GUARDED_WITH_CALLBACKS(evbuffer_add_cb, ARG(1))
GUARDED_WITH_CALLBACKS(evbuffer_add_reference, ARG(3))
GUARDED_WITH_CALLBACKS(evbuffer_file_segment_add_cleanup_cb, ARG(1))
GUARDED_WITH_CALLBACKS(evbuffer_remove_cb, ARG(1))
GUARDED_WITH_CALLBACKS(evbuffer_setcb, ARG(1))
GUARDED_WITH_CALLBACKS(evconnlistener_new, ARG(1))
GUARDED_WITH_CALLBACKS(evconnlistener_set_cb, ARG(1))
GUARDED_WITH_CALLBACKS(evconnlistener_set_error_cb, ARG(1))
GUARDED_WITH_CALLBACKS(evdns_add_server_port_with_base, ARG(3))
GUARDED_WITH_CALLBACKS(evdns_getaddrinfo, ARG(4))
GUARDED_WITH_CALLBACKS(evhttp_connection_set_closecb, ARG(1))
GUARDED_WITH_CALLBACKS(evhttp_request_new, ARG(0))
GUARDED_WITH_CALLBACKS(evhttp_request_set_chunked_cb, ARG(1))
GUARDED_WITH_CALLBACKS(evhttp_request_set_error_cb, ARG(1))
GUARDED_WITH_CALLBACKS(evhttp_request_set_header_cb, ARG(1))
GUARDED_WITH_CALLBACKS(evhttp_request_set_on_complete_cb, ARG(1))
GUARDED_WITH_CALLBACKS(evhttp_send_reply_chunk_with_cb, ARG(2))
GUARDED_WITH_CALLBACKS(evhttp_set_bevcb, ARG(1))
GUARDED_WITH_CALLBACKS(evhttp_set_cb, ARG(2))
GUARDED_WITH_CALLBACKS(evhttp_set_gencb, ARG(1))

GUARDED(bufferevent_base_set)
GUARDED(bufferevent_decref)
GUARDED(bufferevent_decrement_read_limit)
GUARDED(bufferevent_decrement_write_limit)
GUARDED(bufferevent_disable)
GUARDED(bufferevent_enable)
GUARDED(bufferevent_flush)
GUARDED(bufferevent_free)
GUARDED(bufferevent_get_max_to_read)
GUARDED(bufferevent_get_max_to_write)
GUARDED(bufferevent_get_read_limit)
GUARDED(bufferevent_get_write_limit)
GUARDED(bufferevent_priority_set)
GUARDED(bufferevent_set_rate_limit)
GUARDED(bufferevent_set_timeouts)
GUARDED(bufferevent_setfd)
GUARDED(bufferevent_setwatermark)
GUARDED(bufferevent_socket_connect)
GUARDED(bufferevent_socket_connect_hostname)
GUARDED(bufferevent_socket_new)
GUARDED(bufferevent_trigger)
GUARDED(bufferevent_trigger_event)
GUARDED(evbuffer_add_file_segment)
GUARDED(evbuffer_file_segment_free)
GUARDED(evconnlistener_disable)
GUARDED(evconnlistener_enable)
GUARDED(evconnlistener_free)
GUARDED(evdns_close_server_port)
GUARDED(evdns_getaddrinfo_cancel)
GUARDED(evdns_server_request_drop)
GUARDED(evdns_server_request_respond)
GUARDED(event_base_active_by_fd)
GUARDED(event_base_active_by_signal)
GUARDED(event_base_dump_events)
GUARDED(event_base_foreach_event)
GUARDED(event_base_get_max_events)
GUARDED(event_base_get_num_events)
GUARDED(event_base_init_common_timeout)
GUARDED(event_base_priority_init)
GUARDED(event_gettime_monotonic)
GUARDED(event_priority_set)
GUARDED(evhttp_accept_socket_with_handle)
GUARDED(evhttp_add_server_alias)
GUARDED(evhttp_add_virtual_host)
GUARDED(evhttp_bind_listener)
GUARDED(evhttp_cancel_request)
GUARDED(evhttp_connection_base_bufferevent_new)
GUARDED(evhttp_connection_free)
GUARDED(evhttp_del_accept_socket)
GUARDED(evhttp_del_cb)
GUARDED(evhttp_foreach_bound_socket)
GUARDED(evhttp_free)
GUARDED(evhttp_make_request)
GUARDED(evhttp_remove_server_alias)
GUARDED(evhttp_remove_virtual_host)
GUARDED(evhttp_send_error)
GUARDED(evhttp_send_reply)
GUARDED(evhttp_send_reply_end)
GUARDED(evhttp_send_reply_start)
GUARDED(evhttp_set_allowed_methods)
GUARDED(evhttp_set_default_content_type)
GUARDED(evhttp_set_flags)
GUARDED(evhttp_set_max_body_size)
GUARDED(evhttp_set_max_headers_size)
GUARDED(evhttp_set_timeout_tv)
GUARDED(evutil_secure_rng_add_bytes)
GUARDED(evutil_secure_rng_get_bytes)
GUARDED(evutil_secure_rng_init)
