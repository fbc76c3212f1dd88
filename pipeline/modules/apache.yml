summary: The access and error logs of the Apache HTTP Server.
filesets:
  access:
    stream: stdout
    var:
      paths:
        - /var/log/apache2/access.log*
        - /var/log/apache2/other_vhosts_access.log*
        - /var/log/httpd/access_log*
        - /var/log/httpd/ssl_access_log*
    input:
      type: filestream
      paths: ${var.paths}
      processors:
        - add_fields: {target: event, fields: {kind: event, category: [web], type: [access]}}
        - grok:
            patterns:
              - '^%{ACCESS_LOG}'
              # mod_ssl's ssl_request_log
              - '^%{ACCESS_TIME} %{SOURCE_ADDRESS} (?:-|%{PROTOCOL:apache.access.ssl.protocol}) (?:-|%{CIPHER:apache.access.ssl.cipher}) %{ACCESS_REQUEST} %{ACCESS_BYTES}'
            pattern_definitions:
              PROTOCOL: '(?<tls.version_protocol:lowercase>TLS|SSL)v(?<tls.version>[\d.]++)'
              CIPHER: '%{NOTSPACE:tls.cipher}'
        - add_fields: {when.regexp.tls.version: '^\d$', target: tls, fields.version: '%{tls.version}.0'}
        - timestamp:
            field: _@timestamp
            layouts: ['02/Jan/2006:15:04:05 -0700', ISO8601]
            keep_field: false
            ignore_missing: true
        - add_fields: {when.range.http.response.status_code: {gt: 0, lt: 400}, target: event, fields.outcome: success}
        - add_fields: {when.range.http.response.status_code.gte: 400, target: event, fields.outcome: failure}
        - &related_ips
          append:
            target_field: related.ip
            fields: [source.ip, destination.ip]
            ignore_missing: true
            allow_duplicate: false
        - &related_user
          append: {target_field: related.user, fields: [user.name], ignore_missing: true}

  error:
    stream: stderr
    var:
      paths: [/var/log/apache2/error.log*, /var/log/httpd/error_log*, /var/log/httpd/ssl_error_log*]
      timezone: Local
    input:
      type: filestream
      paths: ${var.paths}
      processors:
        - add_fields: {target: event, fields: {kind: event, category: [web], type: [info]}}
        - grok:
            patterns:
              # Apache 2.2 names no module and no port, so the end of an IPv6 address is not one.
              - '^%{STAMP} \[%{WORD:log.level}\] \[client %{SOURCE_ADDRESS}\] ?%{GREEDYDATA:message}'
              - '^%{STAMP} %{LEVEL}(?: %{WORKER})?(?: %{ORIGIN}?%{OS_ERROR}?%{CLIENT})? ?%{GREEDYDATA:message}'
            pattern_definitions:
              STAMP: '\[(?<_@timestamp>%{HTTPDERROR_DATE}|%{TIMESTAMP_ISO8601}(?: [-+]\d{4})?)\]'
              LEVEL: '\[(?:(?:-|(?<apache.error.module>[^]:\s]*)):)?%{WORD:log.level}\]'
              WORKER: '\[pid %{INT:process.pid:int}(?::tid %{INT:process.thread.id:int})?\]'
              ORIGIN: '(?<log.origin.file.name>[-.\w]++)\(%{INT:log.origin.file.line:int}\): '
              OS_ERROR: '(?<error.message>\((?:\w+ )?%{INT}\)[^:]+): '
              CLIENT: '\[(?:client|remote) (?:%{SOURCE_ADDRESS}:%{INT:source.port:int}|%{SOURCE_ADDRESS})\]'
        - timestamp:
            field: _@timestamp
            layouts: ['Mon Jan _2 15:04:05 2006', ISO8601]
            timezone: ${var.timezone}
            keep_field: false
            ignore_missing: true
        - grok:
            ignore_failure: true
            break_on_match: false
            patterns:
              - '^(?<event.code>AH\d{5}): '
              - ', referer:? (?<http.request.referrer>\S++)$'
              - '^%{CODE}File does not exist: (?<file.path>.*?)(?:, referer:? \S++)?$'
              - '^%{CODE}user (?:%{DIGEST_USER}|(?<user.name>.*?)):? (?<event.reason>authentication failure|password mismatch|not found)(?: for "|: )'
            pattern_definitions:
              CODE: '(?:AH\d{5}: )?'
              DIGEST_USER: "`(?<user.name>.*?)' in realm `.*?'"
        - add_fields:
            when.regexp.log.level: ^(emerg|alert|crit|error|warn)$
            target: event
            fields: {type: [error]}
        - add_fields:
            when.has_fields: [event.reason]
            target: event
            fields: {category: [web, authentication], outcome: failure}
        - *related_ips
        - *related_user
