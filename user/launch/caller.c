#include "launch/caller.h"

#include <errno.h>
#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"

static bool read_id(const char *variable, id_t *id)
{
	const char *text = getenv(variable);
	guint64 number;

	/* To the kernel, the highest ID means "leave it as it is". */
	if (!text || !g_ascii_string_to_unsigned(text, 10, 0, (id_t)-2, &number, NULL))
		return false;
	*id = number;
	return true;
}

static void restore_environment(const struct passwd *user)
{
	static const char *const from_sudo[] = { "SUDO_UID", "SUDO_GID", "SUDO_USER", "SUDO_HOME",
						 "SUDO_COMMAND" };

	for (size_t i = 0; i < G_N_ELEMENTS(from_sudo); i++)
		unsetenv(from_sudo[i]);
	if (!user)
		return;
	setenv("HOME", user->pw_dir, 1);
	setenv("SHELL", user->pw_shell, 1);
	setenv("USER", user->pw_name, 1);
	setenv("LOGNAME", user->pw_name, 1);
}

int caller_become(void)
{
	const struct passwd *user;
	uid_t uid;
	gid_t gid;

	if (geteuid() != 0 || !getenv("SUDO_UID"))
		return 0;
	if (!read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid))
		return diag_error(
			-EINVAL,
			"SUDO_UID and SUDO_GID name no user. Unset them to run the command as root.");
	user = getpwuid(uid);
	if ((user ? initgroups(user->pw_name, gid) : setgroups(0, NULL)) < 0 ||
	    setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
		return diag_error(
			-EPERM,
			"cannot become user %u: %m. Unset SUDO_UID to run the command as root.",
			uid);
	restore_environment(user);
	return 0;
}
