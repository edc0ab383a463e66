#include "output/renderer.h"

#include <unistd.h>

struct render_options render_options_for(int fd)
{
	const char *no_color = g_getenv("NO_COLOR");
	bool wanted = !(no_color && *no_color) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;

	return (struct render_options){ .top = RENDER_DEFAULT_TOP, .color = wanted && isatty(fd) };
}
