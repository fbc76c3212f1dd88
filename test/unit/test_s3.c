/* What no test may try on a network: the addresses of Amazon's servers. And replies that no sound
 * server gives. */
#include "core/net/s3_listing.h"
#include "core/net/s3_settings.h"
#include "test/unit/support/unit.h"

static void without_an_endpoint_the_server_is_amazons(void **state)
{
	static const struct {
		const char *url;
		const char *region;
		const char *bucket_url;
	} cases[] = {
		{"s3://logs/site", "", "https://logs.s3.us-east-1.amazonaws.com"},
		{"s3://logs", "eu-west-1", "https://logs.s3.eu-west-1.amazonaws.com"},
		{"s3://a.b/c", "eu-west-1", "https://s3.eu-west-1.amazonaws.com/a.b"},
		{"s3://logs/", "cn-north-1", "https://logs.s3.cn-north-1.amazonaws.com.cn"},
	};
	struct arena arena = {0};
	struct s3_config config;
	struct err err;

	clearenv();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		setenv("AWS_REGION", cases[i].region, 1);
		assert_int_equal(s3_config_from_url(&config, &arena, cases[i].url, &err), 0);
		assert_string_equal(config.bucket_url, cases[i].bucket_url);
	}
	arena_free(&arena);
}

#define PAGE(contents) "<ListBucketResult xmlns=\"x\">" contents "</ListBucketResult>"
#define LAST_PAGE(contents) PAGE("<IsTruncated>false</IsTruncated>" contents)

static void a_listing_is_whole_or_refused(void **state)
{
	static const char *const refused[] = {
		"",
		"<html>Welcome</html>",
		"<ListBucketResult><IsTruncated>false</IsTruncated>",
		PAGE(""),
		PAGE("<IsTruncated>true</IsTruncated>"),
		LAST_PAGE("<Contents><Key>a/b</Key>"),
		LAST_PAGE("<Contents><Size>1</Size></Contents>"),
		LAST_PAGE("<Contents><Key>elsewhere</Key></Contents>"),
		LAST_PAGE("<CommonPrefixes><Prefix>a/</Prefix></CommonPrefixes>"),
	};
	const struct str more = STR(PAGE("<Delimiter/><IsTruncated>true</IsTruncated>\n"
					 "<NextContinuationToken>1/+=</NextContinuationToken>"
					 "<Contents><Key>a/&lt;&#xe9;&#38;</Key></Contents>"));
	struct s3_listing listing = {.folder = "a/"};
	struct err err;

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_int_equal(s3_listing_read(&listing, str_from(refused[i]), &err), -EPROTO);
	assert_int_equal(s3_listing_read(&listing, more, &err), 0);
	assert_string_equal(listing.entries.items[0].key, "a/<\xc3\xa9&");
	assert_string_equal(s3_listing_query(&listing),
			    "continuation-token=1%2F%2B%3D&delimiter=%2F&list-type=2&prefix=a%2F");
	assert_int_equal(s3_listing_read(&listing, more, &err), -EPROTO); /* it would never end */
	s3_listing_free(&listing);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_an_endpoint_the_server_is_amazons),
		cmocka_unit_test(a_listing_is_whole_or_refused)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
