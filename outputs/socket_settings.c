/* The settings of every output that writes to a stream. */
#include "outputs/socket_transport.h"

#include "core/net/address.h"

const struct setting socket_settings[] = {
	SETTING("hosts", as_list, struct socket_config, hosts, NULL,
		"Where to connect, each as host:port or unix:/path.", .required = true),
	SETTING_GROUP("ssl", struct socket_config, tls, tls_client_settings),
	SETTINGS_END,
};

int socket_check(struct socket_config *config, struct conf_node *node,
		 const struct socket_protocol *protocol, struct text_list *hosts, struct err *err)
{
	CONF_EACH (host, conf_find(node, "hosts")) {
		struct address address;

		if (address_from_text(&address, host->text, protocol->default_port, err) != 0)
			return conf_error(host, err, "%s", err->text);
	}
	config->protocol = protocol;
	*hosts = config->hosts;
	return tls_check_client(&config->tls, node, err);
}

int socket_from_url(struct conf_node *node, const char *url, struct err *err)
{
	struct str host = str_from(url);
	struct str scheme;

	if (!str_cut(&host, ':', &scheme) || !str_starts_with(host, STR("//")))
		return err_set(err, -EINVAL, "expected a URL such as tcp://host:port");
	host = str_skip(host, 2);
	if (str_ends_with(host, STR("/")))
		host.len--;

	bool is_path = str_starts_with(host, STR("/"));
	conf_set(conf_reach(node, "hosts"),
		 arena_printf(node->arena, "%s%.*s", is_path ? "unix:" : "", STR_ARG(host)));
	if (str_ends_with(scheme, STR("tls")))
		conf_set(conf_reach(node, "ssl.enabled"), "true");
	return 0;
}
