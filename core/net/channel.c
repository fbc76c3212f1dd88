#include "core/net/channel.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LONGEST_WRITE = 1 << 30 };

int channel_start_tls(struct channel *channel, struct tls_source *source, const char *host,
		      struct err *err)
{
	int rc = tls_source_session(source, host, &channel->session, err);

	if (rc == 0 && !SSL_set_fd(channel->session, channel->fd))
		mem_exhausted();
	return rc;
}

static void count(struct channel *channel, uint64_t out, uint64_t in)
{
	channel->counted_out += out;
	channel->counted_in += in;
	if (channel->meter) {
		meter_count_sent(channel->meter, (size_t)out);
		meter_count_received(channel->meter, (size_t)in);
	}
}

/* Turns what an OpenSSL call has just returned into a count, 0 for the end, or a failure. */
static int tls_result(struct channel *channel, int returned, const char *what, struct err *err)
{
	int cause = errno;
	int kind = SSL_get_error(channel->session, returned);
	BIO *wire = SSL_get_rbio(channel->session);

	count(channel, BIO_number_written(wire) - channel->counted_out,
	      BIO_number_read(wire) - channel->counted_in);
	channel->tls_must_write = kind == SSL_ERROR_WANT_WRITE;
	if (kind == SSL_ERROR_NONE)
		return returned;
	if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
		return -EAGAIN;
	if (kind == SSL_ERROR_ZERO_RETURN)
		return 0;
	if (kind != SSL_ERROR_SYSCALL)
		return tls_error(channel->session, what, err);
	errno = cause ? cause : ECONNRESET;
	return err_errno(err, "%s", what);
}

static void before_tls_call(void)
{
	ERR_clear_error();
	errno = 0;
}

int channel_handshake(struct channel *channel, struct err *err)
{
	before_tls_call();
	int rc = tls_result(channel, SSL_do_handshake(channel->session), "TLS handshake", err);

	if (rc == 0)
		return err_set(err, -ECONNRESET, "TLS handshake: the peer closed the connection");
	return MIN(rc, 0);
}

static ssize_t plain_failure(const char *what, struct err *err)
{
	return errno == EAGAIN || errno == EINTR ? -EAGAIN : err_errno(err, "%s", what);
}

ssize_t channel_read(struct channel *channel, char *bytes, size_t capacity, struct err *err)
{
	if (channel->session) {
		before_tls_call();
		return tls_result(channel, SSL_read(channel->session, bytes, (int)capacity),
				  "connection lost", err);
	}
	ssize_t got = recv(channel->fd, bytes, capacity, 0);
	if (got < 0)
		return plain_failure("connection lost", err);
	count(channel, 0, (size_t)got);
	return got;
}

ssize_t channel_write(struct channel *channel, struct str bytes, struct err *err)
{
	size_t len = MIN(bytes.len, LONGEST_WRITE);

	if (channel->retry_len)
		len = channel->retry_len;
	else if (channel->meter)
		len = meter_allowance(channel->meter, len);
	if (len == 0)
		return 0;
	if (channel->session) {
		before_tls_call();
		int rc = tls_result(channel, SSL_write(channel->session, bytes.ptr, (int)len),
				    "cannot send", err);

		channel->retry_len = rc == -EAGAIN ? len : 0;
		return rc ? rc
			  : err_set(err, -EPIPE, "cannot send: the peer closed the connection");
	}
	ssize_t taken = send(channel->fd, bytes.ptr, len, MSG_NOSIGNAL);
	if (taken < 0)
		return plain_failure("cannot send", err);
	count(channel, (size_t)taken, 0);
	return taken;
}

bool channel_has_buffered_input(const struct channel *channel)
{
	return channel->session && SSL_pending(channel->session) > 0;
}

void channel_end_output(struct channel *channel)
{
	/* If either fails the connection is broken, and the next read says how. */
	if (channel->session) {
		SSL_shutdown(channel->session);
		ERR_clear_error();
	}
	(void)shutdown(channel->fd, SHUT_WR);
}

void channel_close(struct channel *channel)
{
	SSL_free(channel->session);
	if (channel->fd >= 0)
		close(channel->fd);
	*channel = (struct channel){.fd = -1};
}
