summary: The access and error logs of nginx, and of ingress-nginx for Kubernetes.
filesets:
  access:
    stream: stdout
    var:
      paths: [/var/log/nginx/access.log*]
    input:
      type: filestream
      paths: ${var.paths}
      processors:
        - add_fields: {target: event, fields: {kind: event, category: [web], type: [access]}}
        - grok:
            patterns: '^%{ACCESS_LOG}(?: "(?:-|(?=%{IP})(?<nginx.access.forwarded_for>[[:xdigit:].:, ]+))")?'
            pattern_definitions:
              ACCESS_CLIENTS: '%{ACCESS_HOPS:nginx.access.remote_ip_list:list}'
        - &access_time
          timestamp:
            field: _@timestamp
            layouts: ['02/Jan/2006:15:04:05 -0700', ISO8601]
            keep_field: false
            ignore_missing: true
        - &success
          add_fields: {when.range.http.response.status_code: {gt: 0, lt: 400}, target: event, fields.outcome: success}
        - &failure
          add_fields: {when.range.http.response.status_code.gte: 400, target: event, fields.outcome: failure}
        - &related_ips
          append:
            target_field: related.ip
            fields: [source.ip, destination.ip, nginx.ingress_controller.upstream.ip]
            ignore_missing: true
            allow_duplicate: false
        - &related_user
          append: {target_field: related.user, fields: [user.name], ignore_missing: true}

  error:
    stream: stderr
    var:
      paths: [/var/log/nginx/error.log*]
      timezone: Local
    input:
      type: filestream
      paths: ${var.paths}
      parsers:
        - multiline: {pattern: '^\d{4}/\d\d/\d\d ', negate: true, match: after}
      processors:
        - add_fields: {target: event, fields: {kind: event, category: [web], type: [error]}}
        - grok:
            patterns: '^(?<_@timestamp>\d{4}/\d\d/\d\d %{TIME}) \[%{WORD:log.level}\] %{WORKER}: %{CONNECTION}?%{GREEDYDATA:message}'
            pattern_definitions:
              WORKER: '%{INT:process.pid:int}#%{INT:process.thread.id:int}'
              CONNECTION: '\*%{INT:nginx.error.connection_id:int} '
        - timestamp:
            field: _@timestamp
            layouts: ['2006/01/02 15:04:05']
            timezone: ${var.timezone}
            keep_field: false
            ignore_missing: true
        # Text from the client stands on both sides of its address. If that makes two, neither counts.
        - grok:
            ignore_failure: true
            break_on_match: false
            patterns:
              - '^(?>.*?, client: )%{SOURCE_ADDRESS}, server: (?!.*, client: )'
              - '^user "(?<user.name>.*?)":? (?<event.reason>password mismatch|was not found)'
        - add_fields:
            when.has_fields: [event.reason]
            target: event
            fields: {category: [web, authentication], outcome: failure}
        - *related_ips
        - *related_user

  # Its usual path is that of `access`.
  ingress_controller:
    optional: true
    var:
      paths: [/var/log/nginx/access.log*]
    input:
      type: filestream
      paths: ${var.paths}
      processors:
        - add_fields: {target: event, fields: {kind: event, category: [web], type: [info]}}
        # A request that went to several servers in turn has a list in each upstream column.
        - grok:
            patterns: '^%{ACCESS_LOG} %{REQUEST} %{SERVICE} %{SERVERS} %{LENGTHS} %{TIMES} %{STATUSES}(?: %{ID})?'
            pattern_definitions:
              ACCESS_CLIENTS: '%{ACCESS_HOPS:nginx.ingress_controller.remote_ip_list:list}(?: - (?=\[\S++ - )\S++)?'
              REQUEST: '%{INT:nginx.ingress_controller.http.request.length:int} %{NUMBER:nginx.ingress_controller.http.request.time:float}'
              SERVICE: '\[(?:-|(?<nginx.ingress_controller.upstream.name>[^]]*))\](?: \[(?:-|(?<nginx.ingress_controller.upstream.alternative_name>[^]]*))\])?'
              NEXT: ', | : '
              SERVERS: '-|(?<nginx.ingress_controller.upstream_address_list:list>(?:[^\s,]++%{NEXT})*+(?:%{SERVER}|\S++))'
              SERVER: '\[?%{IP:nginx.ingress_controller.upstream.ip}\]?:%{INT:nginx.ingress_controller.upstream.port:int}'
              LENGTHS: '-|(?<nginx.ingress_controller.upstream.response.length_list:list>%{LENGTH}(?:%{NEXT}%{LENGTH})*+)'
              LENGTH: '-|%{INT:nginx.ingress_controller.upstream.response.length:int}'
              TIMES: '-|(?<nginx.ingress_controller.upstream.response.time_list:list>%{SECONDS:nginx.ingress_controller.upstream.response.time:sum})'
              SECONDS: '(?:-|%{NUMBER})(?:%{NEXT}(?:-|%{NUMBER}))*+'
              STATUSES: '-(?!%{NEXT})|(?<nginx.ingress_controller.upstream.response.status_code_list:list>%{STATUS}(?:%{NEXT}%{STATUS})*+)'
              STATUS: '-|%{INT:nginx.ingress_controller.upstream.response.status_code:int}'
              ID: '-|(?<http.request.id>%{NOTSPACE:nginx.ingress_controller.http.request.id})'
        - *access_time
        - *success
        - *failure
        - *related_ips
        - *related_user
