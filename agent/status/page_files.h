/* The files of agent/status/page/, built into the binary. */
#pragma once

struct page_file {
	const char *path; /* as it is asked for */
	const char *content_type;
	const char *text;
};

const struct page_file *page_file_find(const char *path); /* or NULL */
