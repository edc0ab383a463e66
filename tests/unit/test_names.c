/* What a function is called, and whose it is. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <unistd.h>

#include "stack/demangle.h"
#include "stack/kernel.h"
#include "stack/own.h"

#define KERNEL_BASE UINT64_C(0xffffffff81000000)
#define KERNEL_FUNCTIONS 5000

static void assert_demangles(const char *symbol, const char *expected)
{
	g_autoptr(GRefString) name = demangle(symbol);

	assert_string_equal(name, expected);
}

static void symbols_read_as_in_the_source(void **state)
{
	assert_demangles("_ZN3app6Server6handleEi", "app::Server::handle");
	assert_demangles("_ZN3app6Server6handleEi.cold", "app::Server::handle");
	assert_demangles("_ZN3app6handle17h0123456789abcdefE.llvm.123", "app::handle");
	assert_demangles("_RNvCs1234_3app6handle", "app::handle");
	assert_demangles("pthread_mutex_lock@@GLIBC_2.2.5", "pthread_mutex_lock");
	assert_demangles("parse.constprop.0.isra.0", "parse");
	assert_demangles("main.partition", "main.partition");
	assert_demangles("_Znot_mangled", "_Znot_mangled");
	assert_null(demangle(""));
}

/* Each argument is a pair of the one before it, so the name doubles 30 times. */
static void a_name_that_explodes_is_cut_short(void **state)
{
	g_autoptr(GString) symbol = g_string_new("_Z1fI1pIiiE");
	g_autoptr(GRefString) name = NULL;

	for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTU"; *id; id++)
		g_string_append_printf(symbol, "S0_IS%c_S%c_E", *id, *id);
	name = demangle(g_string_append(symbol, "Evv")->str);
	assert_true(g_str_has_prefix(name, "f<p<int, int>, p<p<int, int>, "));
	assert_int_equal(strlen(name), 1024);
}

static void a_packaged_server_and_its_plugins_are_the_application(void **state)
{
	assert_true(own_module("/usr/sbin/nginx", "/usr/sbin/nginx"));
	assert_true(own_module("/usr/lib/nginx/modules/echo.so", "/usr/sbin/nginx"));
	assert_true(own_module("/usr/lib/redis/modules/search.so", "/usr/bin/redis-server"));
	assert_true(own_module("/usr/lib/postgresql/15/bin/postgres",
			       "/usr/lib/postgresql/15/bin/postgres"));
	assert_true(own_module("/srv/libevent_core_demo", "/srv/libevent_core_demo"));
	assert_true(own_module("/srv/api/lib/librates.so", "/srv/api/bin/api"));
}

static void system_and_loop_libraries_are_not(void **state)
{
	assert_false(own_module("/usr/lib/x86_64-linux-gnu/libpcre2-8.so.0", "/usr/sbin/nginx"));
	assert_false(own_module("/usr/lib/x86_64-linux-gnu/gconv/UTF-16.so", "/usr/sbin/nginx"));
	assert_false(own_module("/srv/api/lib/libuv.so.1", "/srv/api/bin/api"));
	assert_false(own_module("/home/me/build/libloopwatch.so", "/srv/api/bin/api"));
	assert_false(own_module("/srv/venv/lib/site-packages/_bcrypt.so", "/usr/bin/python3"));
	assert_false(own_module("[vdso]", "/srv/api/bin/api"));
}

static bool owns(const char *function, const char *file, struct linked linked)
{
	return own_function(&(struct frame){ .function = (char *)function, .file = (char *)file },
			    &linked);
}

static void a_librarys_prefix_counts_only_where_it_is_linked_in(void **state)
{
	assert_false(owns("uv__io_poll", NULL, (struct linked){ .libuv = true }));
	assert_true(owns("uv_on_read", NULL, (struct linked){ 0 }));
	assert_false(owns("core::ptr::drop_in_place", NULL, (struct linked){ .rust = true }));
	assert_true(owns("core::Server::run", NULL, (struct linked){ 0 }));
	assert_true(owns("event_handler", NULL, (struct linked){ .libevent = true }));
	assert_false(owns("memcpy", "/usr/include/bits/string_fortified.h", (struct linked){ 0 }));
}

static void a_rust_method_belongs_to_its_type(void **state)
{
	const struct linked rust = { .rust = true };

	assert_true(owns("<api::Job as core::future::Future>::poll", NULL, rust));
	assert_false(owns("<tokio::net::TcpStream as api::Peer>::name", NULL, rust));
	assert_false(owns("<&T as core::fmt::Display>::fmt", NULL, rust));
	assert_true(owns("<u64 as api::Hash>::hash", NULL, rust));
}

static void go_libraries_are_told_apart_with_their_paths_trimmed(void **state)
{
	const struct linked none = { 0 };

	assert_false(owns("text/template.(*state).walk", "text/template/exec.go", none));
	assert_false(owns("memeqbody", "internal/bytealg/equal_amd64.s", none));
	assert_false(owns("example.com/kdf.Key", "example.com/kdf@v1.2.0/kdf.go", none));
	assert_true(owns("example.com/api/text.Fold", "example.com/api/text/fold.go", none));
}

static void a_root_covers_whole_components(void **state)
{
	char *const roots[] = { "/srv/api/", "/opt/tool", NULL };

	assert_true(own_under(roots, "/srv/api/main.c"));
	assert_true(own_under(roots, "/opt/tool"));
	assert_false(own_under(roots, "/srv/api2/main.c"));
	assert_false(own_under(roots, NULL));
}

/* Function N is 64 bytes long. A module follows, out of order as modules are. */
static char *write_kallsyms(void)
{
	g_autoptr(GString) text = g_string_new(NULL);
	char *path;

	for (uint64_t i = 0; i < KERNEL_FUNCTIONS; i++)
		g_string_append_printf(text,
				       "%" PRIx64 " T function_%" PRIu64 "\n%" PRIx64 " t alias\n",
				       KERNEL_BASE + i * 64, i, KERNEL_BASE + i * 64);
	g_string_append(text, "ffffffffa0000100 t bpf_prog_0123_switch\t[bpf]\n"
			      "ffffffffa0000000 t fuse_wait.isra.0\t[fuse]\n"
			      "ffffffffa0000010 d fuse_table\t[fuse]\n");
	close(g_file_open_tmp(NULL, &path, NULL));
	assert_true(g_file_set_contents(path, text->str, text->len, NULL));
	return path;
}

static struct stack *name_kernel_frames(const struct capture *capture)
{
	g_autofree char *path = write_kallsyms();
	struct kernel *kernel = kernel_new(path);
	struct stack *stack = stack_new();

	while (stack->depth == 0)
		kernel_push(kernel, capture, stack);
	kernel_free(kernel);
	g_unlink(path);
	return stack;
}

static void kernel_frames_are_named_without_the_probes_own(void **state)
{
	struct stack *stack = name_kernel_frames(
		&(struct capture){ .kernel_depth = 4,
				   .kernel = { 0xffffffffa0000120, 0xffffffffa0000020,
					       KERNEL_BASE + 64, 0xffffffffb0000000 } });

	assert_int_equal(stack->depth, 3);
	assert_string_equal(stack->frames[0].function, "fuse_wait");
	assert_string_equal(stack->frames[1].function, "function_0");
	assert_null(stack->frames[2].function);
	assert_int_equal(stack->frames[2].offset, 0);
	stack_unref(stack);
}

static void any_kernel_address_finds_its_function(void **state)
{
	struct capture capture = { .kernel_depth = CAPTURE_KERNEL_DEPTH };
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);
	struct stack *stack;

	for (unsigned int i = 0; i < capture.kernel_depth; i++)
		capture.kernel[i] =
			KERNEL_BASE + g_rand_int_range(chance, 1, KERNEL_FUNCTIONS * 64);
	stack = name_kernel_frames(&capture);
	for (unsigned int i = 1; i < capture.kernel_depth; i++) {
		g_autofree char *expected = g_strdup_printf(
			"function_%" PRIu64, (capture.kernel[i] - 1 - KERNEL_BASE) / 64);

		assert_string_equal(stack->frames[i].function, expected);
	}
	stack_unref(stack);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_read_as_in_the_source),
		cmocka_unit_test(a_name_that_explodes_is_cut_short),
		cmocka_unit_test(a_packaged_server_and_its_plugins_are_the_application),
		cmocka_unit_test(system_and_loop_libraries_are_not),
		cmocka_unit_test(a_librarys_prefix_counts_only_where_it_is_linked_in),
		cmocka_unit_test(a_rust_method_belongs_to_its_type),
		cmocka_unit_test(go_libraries_are_told_apart_with_their_paths_trimmed),
		cmocka_unit_test(a_root_covers_whole_components),
		cmocka_unit_test(kernel_frames_are_named_without_the_probes_own),
		cmocka_unit_test(any_kernel_address_finds_its_function),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
