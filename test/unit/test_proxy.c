#include "core/net/proxy.h"

#include "test/unit/support/unit.h"

static void no_proxy_is_read_as_go_reads_it(void **state)
{
	static const struct {
		const char *no_proxy;
		const char *url;
		bool is_direct;
	} cases[] = {
		{"", "http://logs.test/", false},
		{" , ,:80", "http://logs.test/", false},
		{"", "http://LOCALHOST/", true},
		{"", "http://127.9.9.9/", true},
		{"", "http://[::1]/", true},
		{"", "http://[::ffff:127.0.0.1]/", true},
		{"", "http://127.test/", false},
		{"other, *", "http://192.0.2.1/", true},
		{"Logs.Test", "http://LOGS.test/", true},
		{"logs.test", "http://a.logs.test/", true},
		{"logs.test", "http://blogs.test/", false},
		{".logs.test", "http://logs.test/", false},
		{".logs.test", "http://a.logs.test/", true},
		{"*.test", "http://logs.test/", true},
		{"*.test", "http://test/", false},
		{"logs.test:80", "http://logs.test/", true},
		{"logs.test:80", "https://logs.test/", false},
		{"*.test:443", "https://logs.test/", true},
		{"logs.test:9200", "http://logs.test:9201/", false},
		{"192.0.2.1", "http://192.0.2.1:9200/", true},
		{"192.0.2.1:80", "http://192.0.2.1:9200/", false},
		{"2.1", "http://192.0.2.1/", false},
		{"192.0.2.0/25", "http://192.0.2.127/", true},
		{"192.0.2.0/25", "http://192.0.2.128/", false},
		{"192.0.2.0/33", "http://192.0.2.0/", false},
		{"0.0.0.0/0", "http://logs.test/", false},
		{"::/0", "http://192.0.2.1/", false},
		{"2001:db8::/32", "http://[2001:DB8::7]/", true},
		{"2001:db8:0::7", "http://[2001:db8::7]/", true},
		{"[2001:db8::7]:80", "http://[2001:db8::7]/", true},
		{"[2001:db8::7]:81", "http://[2001:db8::7]/", false},
	};
	struct arena arena = {0};
	struct err err;
	const char *proxy;

	setenv("HTTP_PROXY", "proxy.test", 1);
	setenv("HTTPS_PROXY", "proxy.test", 1);
	unsetenv("no_proxy");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		setenv("NO_PROXY", cases[i].no_proxy, 1);
		assert_int_equal(proxy_from_environment(&proxy, &arena, cases[i].url, &err), 0);
		if (strcmp(proxy, cases[i].is_direct ? "" : "http://proxy.test:80/") != 0)
			fail_msg("%s with \"%s\" gives \"%s\"", cases[i].url, cases[i].no_proxy,
				 proxy);
	}
	arena_free(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(no_proxy_is_read_as_go_reads_it)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
