#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "base/procfs.h"
#include "probe/cgroup.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"

static void container_ids_are_found_in_each_runtimes_paths(void **state)
{
	static const char *const memberships[] = {
		"0::/system.slice/docker-" ID ".scope\n",
		"4:cpu,cpuacct:/docker/" ID "\n0::/system.slice/containerd.service\n",
		"0::/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID ".scope\n",
		"3:pids:/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID
		"\n",
		"0::/kubepods/burstable/pod1/crio-" ID "\n",
		"0::/machine.slice/libpod-" ID ".scope/container\n",
		"0::/docker/" OUTER "/docker/" ID "\n",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(memberships); i++) {
		g_autofree char *id = cgroup_container(memberships[i]);

		assert_non_null(id);
		assert_string_equal(id, ID);
	}
}

static void what_only_resembles_a_container_is_none(void **state)
{
	assert_null(cgroup_container("0::/machine.slice/libpod-conmon-" ID ".scope\n"));
	assert_null(cgroup_container("0::/system.slice/run-docker-" ID ".mount\n"));
	assert_null(cgroup_container("0::/0" ID "\n"));
	assert_null(cgroup_container("0::/system.slice/docker.service\n"));
	assert_null(cgroup_container(""));
}

static void a_hierarchy_goes_by_a_whole_controller_name(void **state)
{
	static const char membership[] = "5:cpuset:/a\n4:cpuacct,cpu:/b:c\n0::/d\n";
	g_autofree char *cpu = cgroup_path(membership, "cpu");
	g_autofree char *unified = cgroup_path(membership, CGROUP_UNIFIED);

	assert_string_equal(cpu, "/b:c");
	assert_string_equal(unified, "/d");
	assert_null(cgroup_path(membership, "freezer"));
}

static void a_cgroup_is_within_its_ancestors_only(void **state)
{
	assert_true(cgroup_within("/app", "/app"));
	assert_true(cgroup_within("/app/a", "/app"));
	assert_true(cgroup_within("/app", "/"));
	assert_false(cgroup_within("/apple", "/app"));
	assert_false(cgroup_within("/", "/app"));
	assert_false(cgroup_within("/../outside", "/"));
}

static void a_field_is_the_last_number_on_its_own_line(void **state)
{
	static const char text[] = "Name:\tPid: 7\nPPid:\t2\nPid:\t3\nNSpid:\t3\t1\nnr_throttled 9";

	assert_int_equal(procfs_field(text, "Pid"), 3);
	assert_int_equal(procfs_field(text, "NSpid"), 1);
	assert_int_equal(procfs_field(text, "nr_throttled"), 9);
	assert_int_equal(procfs_field(text, "nr"), -1);
	assert_int_equal(procfs_field(NULL, "Pid"), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(container_ids_are_found_in_each_runtimes_paths),
		cmocka_unit_test(what_only_resembles_a_container_is_none),
		cmocka_unit_test(a_hierarchy_goes_by_a_whole_controller_name),
		cmocka_unit_test(a_cgroup_is_within_its_ancestors_only),
		cmocka_unit_test(a_field_is_the_last_number_on_its_own_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
