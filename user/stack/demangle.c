#include "stack/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "stall/frame.h"

#define MAX_NAME_BYTES 1024
/* This bounds the C++ demangler's recursion. Its own limit is too low for Asio's symbols. */
#define MAX_SYMBOL_BYTES 8192

struct output {
	char text[MAX_NAME_BYTES + 1];
	size_t length;
	jmp_buf full;
};

typedef int demangler(const char *symbol, int options, demangle_callbackref append, void *output);

/* Back references let a short symbol expand exponentially, and there is no other way to stop. */
static void append(const char *text, size_t length, void *data)
{
	struct output *output = data;

	length = MIN(length, MAX_NAME_BYTES - output->length);
	memcpy(output->text + output->length, text, length);
	output->length += length;
	output->text[output->length] = '\0';
	if (output->length == MAX_NAME_BYTES)
		longjmp(output->full, 1);
}

static bool attempt(demangler *run, int options, const char *symbol, struct output *output)
{
	output->length = 0;
	if (setjmp(output->full))
		return true;
	return run(symbol, options, append, output) && output->length > 0;
}

static void cut_suffixes(char *symbol)
{
	static const char *const clones[] = { ".cold", ".constprop", ".isra",	    ".part",
					      ".llvm", ".lto_priv",  ".localalias", ".__uniq" };

	for (char *at = symbol + 1; (at = strpbrk(at, "@.")); at++) {
		bool is_suffix = *at == '@';

		for (size_t i = 0; i < G_N_ELEMENTS(clones) && !is_suffix; i++)
			is_suffix = g_str_has_prefix(at, clones[i]) &&
				    strchr(".", at[strlen(clones[i])]);
		if (is_suffix) {
			*at = '\0';
			return;
		}
	}
}

char *demangle(const char *symbol)
{
	char bare[MAX_SYMBOL_BYTES + 1];
	struct output output;

	if (!symbol || !*symbol)
		return NULL;
	*(char *)mempcpy(bare, symbol, strnlen(symbol, MAX_SYMBOL_BYTES)) = '\0';
	cut_suffixes(bare);
	/* Rust first: its older symbols are also valid as C++, with a hash for a name. */
	if (attempt(rust_demangle_callback, DMGL_NO_OPTS, bare, &output) ||
	    attempt(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, bare, &output))
		return frame_string(output.text);
	bare[MAX_NAME_BYTES] = '\0';
	return frame_string(bare);
}
