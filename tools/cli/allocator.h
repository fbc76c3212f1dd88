/* What a command does about memory because the process is its own. */
#pragma once

/* Tunes the allocator, and holds OpenSSL and libuv to the rule of mem.h, since neither survives
 * every failure. Call before using them. */
void allocator_take_over(void);
