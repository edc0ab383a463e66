#include "base/printable.h"

#include <glib.h>
#include <stdbool.h>

static bool is_harmless(gunichar c)
{
	GUnicodeType type = g_unichar_type(c);

	return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
	       type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *printable(const char *text)
{
	GString *out = g_string_new(NULL);

	while (*text) {
		gunichar c = g_utf8_get_char_validated(text, -1);

		if (g_unichar_validate(c) && is_harmless(c)) {
			g_string_append_unichar(out, c);
			text = g_utf8_next_char(text);
		} else {
			g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
		}
	}
	return g_string_free(out, FALSE);
}

char *printable_vformat(const char *format, va_list args)
{
	g_autofree char *text = g_strdup_vprintf(format, args);

	return printable(text);
}

char *printable_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = printable_vformat(format, args);
	va_end(args);
	return text;
}
