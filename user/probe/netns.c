#include "probe/netns.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/procfs.h"

static int connect_here(void)
{
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	return fd < 0 ? -errno : fd;
}

static void *connect_there(void *netns_fd)
{
	return GINT_TO_POINTER(setns(*(int *)netns_fd, CLONE_NEWNET) ? -errno : connect_here());
}

int netns_connect(int netns_fd)
{
	struct stat st;

	if (fstat(netns_fd, &st))
		return -errno;
	if (st.st_ino == procfs_inode(getpid(), "ns/net"))
		return connect_here();
	/* On a thread of its own, so that none of ours can be left in there. */
	return GPOINTER_TO_INT(g_thread_join(g_thread_new("netns", connect_there, &netns_fd)));
}

static void add_listener(const struct nlmsghdr *header, GArray *listeners)
{
	const struct inet_diag_msg *message = NLMSG_DATA(header);
	const struct rtattr *attribute = (const struct rtattr *)(message + 1);
	int left = header->nlmsg_len - NLMSG_LENGTH(sizeof(*message));
	struct netns_listener listener = {
		.inode = message->idiag_inode,
		.family = message->idiag_family,
		.port = ntohs(message->id.idiag_sport),
		.device = message->id.idiag_if,
		.queued = message->idiag_rqueue,
		.backlog = message->idiag_wqueue,
	};

	memcpy(listener.address, message->id.idiag_src, sizeof(listener.address));
	for (; RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left)) {
		if (attribute->rta_type == INET_DIAG_SKV6ONLY)
			listener.v6_only = *(const uint8_t *)RTA_DATA(attribute);
	}
	g_array_append_val(listeners, listener);
}

static int receive_listeners(int connection, GArray *listeners)
{
	struct nlmsghdr buffer[8192 / sizeof(struct nlmsghdr)];

	for (;;) {
		ssize_t left = TEMP_FAILURE_RETRY(recv(connection, buffer, sizeof(buffer), 0));
		const struct nlmsghdr *header = buffer;

		if (left < 0)
			return -errno;
		for (; NLMSG_OK(header, left); header = NLMSG_NEXT(header, left)) {
			/* Both start with 0 or -errno. */
			if (header->nlmsg_type == NLMSG_DONE || header->nlmsg_type == NLMSG_ERROR)
				return *(const int *)NLMSG_DATA(header);
			add_listener(header, listeners);
		}
	}
}

static int list_family(int connection, int family, GArray *listeners)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		.header.nlmsg_len = sizeof(request),
		.header.nlmsg_type = SOCK_DIAG_BY_FAMILY,
		.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP,
		.body.sdiag_family = family,
		.body.sdiag_protocol = IPPROTO_TCP,
		.body.idiag_states = 1 << TCP_LISTEN,
	};

	if (send(connection, &request, sizeof(request), 0) < 0)
		return -errno;
	return receive_listeners(connection, listeners);
}

int netns_list(int connection, GArray *listeners)
{
	g_array_set_size(listeners, 0);
	return list_family(connection, AF_INET, listeners) ?:
		       list_family(connection, AF_INET6, listeners);
}
