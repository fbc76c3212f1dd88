summary: The error and slow query logs of MySQL, MariaDB and Percona Server.
filesets:
  error:
    var:
      paths:
        - /var/log/mysql/error.log*
        - /var/log/mysql/mysqld.log*
        - /var/log/mysqld.log*
        - /var/log/mariadb/mariadb.log*
      timezone: Local
    input:
      type: filestream
      paths: ${var.paths}
      parsers:
        - multiline: {pattern: '^(\d{4}-\d\d-\d\d[ T]|\d{6} )', negate: true, match: after}
      processors:
        - &database
          add_fields: {target: event, fields: {kind: event, category: [database], type: [info]}}
        - grok:
            patterns: '^%{STAMP:_@timestamp} +%{THREAD}?%{LEVEL}?%{CODE}? *%{GREEDYDATA:message}'
            pattern_definitions:
              STAMP: '(?:\d{4}-\d\d-\d\d|\d{6})(?:T| +)%{TIME}%{ISO8601_TIMEZONE}?'
              THREAD: '%{INT:mysql.thread_id:int} '
              LEVEL: '\[%{WORD:log.level}\] '
              CODE: '\[(?<event.code>MY-\d+)\] \[%{WORD:event.provider}\] '
        - timestamp:
            field: _@timestamp
            layouts: [ISO8601, '2006-01-02 15:04:05', '060102 15:04:05']
            timezone: ${var.timezone}
            keep_field: false
            ignore_missing: true
        # A client chooses its user name, so the host that counts is the last.
        - grok:
            ignore_failure: true
            patterns:
              - "^(?<event.reason>Access denied) for user '(?<user.name>.*)'@'%{HOST}'"
              - "^Aborted connection \\d+ to db: '.*' user: '(?:unauthenticated|(?<user.name>.*))' host: '%{HOST}'"
              - "^IP address '%{SOURCE_ADDRESS}' "
              - "^\\S+ Forcing close of thread \\d+ +user: '(?<user.name>[^']*)'"
            pattern_definitions:
              HOST: "%{SOURCE_ADDRESS}|[^']*"
        - add_fields:
            when.regexp.message: "^IP address '"
            target: event
            fields: {category: [database, network]}
        - add_fields:
            when.has_fields: [event.reason]
            target: event
            fields: {category: [database, authentication], action: logon-failed, outcome: failure}
        - add_fields: {when.regexp.log.level: '(?i)^error$', target: event, fields.type: [info, error]}
        - &related_ip
          append: {target_field: related.ip, fields: [source.ip], ignore_missing: true}
        - &related_user
          append: {target_field: related.user, fields: [user.name], ignore_missing: true}

  slowlog:
    var:
      paths: [/var/log/mysql/*-slow.log*, /var/log/mariadb/*-slow.log*, /var/lib/mysql/*-slow.log]
    input:
      type: filestream
      paths: ${var.paths}
      parsers:
        - multiline:
            pattern: '^(# User@Host: |# Time: \d{4}|\S.*, Version: .* started with:$)'
            negate: true
            match: after
      # Neither is a query: a "# Time" line, which SET timestamp repeats, and the server's banner.
      exclude_lines: ['^# Time: \d{4}[-+.:\d TZ]+\z', '^\S.*, Version: .* started with:\n.*\n.*\z']
      processors:
        - *database
        - grok:
            patterns: '^# User@Host: %{WHO}%{ID}?\n%{STATISTICS:mysql.slowlog.header}%{PLAN}%{USE}?%{SET}(?<mysql.slowlog.query>.*)'
            pattern_definitions:
              WHO: '(?<user.name>[^\[]*)\[(?<mysql.slowlog.current_user>[^\]]*)\] @ (?<source.domain>[^\s\[]*) ?\[%{IP:source.ip}?\]'
              ID: ' +Id: +%{INT:mysql.thread_id:int}'
              STATISTICS: '(?:#(?! explain:)[^\n]*+\n)++'
              PLAN: '(?:#[^\n]*+\n)*+'
              USE: 'use `?(?<mysql.slowlog.schema>[^\n`;]*)`?;\n'
              SET: 'SET [^\n]*?timestamp=%{NUMBER:_@timestamp};\n?'
        - grok:
            field: mysql.slowlog.header
            break_on_match: false
            ignore_missing: true
            patterns:
              - ' Query_time: %{NUMBER:event.duration:nanoseconds}'
              - ' Lock_time: %{NUMBER:mysql.slowlog.lock_time.sec:float}'
              - ' Thread_id: %{INT:mysql.thread_id:int}'
              - ' Schema: (?!\w++: )%{NOTSPACE:mysql.slowlog.schema}'
              - ' Rows_sent: %{INT:mysql.slowlog.rows_sent:int}'
              - ' Rows_examined: %{INT:mysql.slowlog.rows_examined:int}'
              - ' Rows_affected: %{INT:mysql.slowlog.rows_affected:int}'
              - ' Bytes_sent: %{INT:mysql.slowlog.bytes_sent:int}'
              - ' Killed: %{INT:mysql.slowlog.killed:int}'
              - ' (?:Last_e|E)rrno: %{INT:mysql.slowlog.last_errno:int}'
              - ' (?:Created_t|T)mp_tables: %{INT:mysql.slowlog.tmp_tables:int}'
              - ' (?:Created_t|T)mp_disk_tables: %{INT:mysql.slowlog.tmp_disk_tables:int}'
              # MySQL's log_slow_extra
              - ' Bytes_received: %{INT:mysql.slowlog.bytes_received:int}'
              - ' Read_first: %{INT:mysql.slowlog.read_first:int}'
              - ' Read_last: %{INT:mysql.slowlog.read_last:int}'
              - ' Read_key: %{INT:mysql.slowlog.read_key:int}'
              - ' Read_next: %{INT:mysql.slowlog.read_next:int}'
              - ' Read_prev: %{INT:mysql.slowlog.read_prev:int}'
              - ' Read_rnd: %{INT:mysql.slowlog.read_rnd:int}'
              - ' Read_rnd_next: %{INT:mysql.slowlog.read_rnd_next:int}'
              - ' Sort_merge_passes: %{INT:mysql.slowlog.sort_merge_passes:int}'
              - ' Sort_range_count: %{INT:mysql.slowlog.sort_range_count:int}'
              - ' Sort_rows: %{INT:mysql.slowlog.sort_rows:int}'
              - ' Sort_scan_count: %{INT:mysql.slowlog.sort_scan_count:int}'
              - ' Start: %{TIMESTAMP_ISO8601:event.start} End: %{TIMESTAMP_ISO8601:event.end}'
              # MariaDB's and Percona Server's log_slow_verbosity
              - ' QC_[Hh]it: %{WORD:mysql.slowlog.query_cache_hit:boolean}'
              - ' Full_scan: %{WORD:mysql.slowlog.full_scan:boolean}'
              - ' Full_join: %{WORD:mysql.slowlog.full_join:boolean}'
              - ' Tmp_table: %{WORD:mysql.slowlog.tmp_table:boolean}'
              - ' Tmp_table_on_disk: %{WORD:mysql.slowlog.tmp_table_on_disk:boolean}'
              - ' Tmp_table_sizes: %{INT:mysql.slowlog.tmp_table_sizes:int}'
              - ' Filesort: %{WORD:mysql.slowlog.filesort:boolean}'
              - ' Filesort_on_disk: %{WORD:mysql.slowlog.filesort_on_disk:boolean}'
              - ' Merge_passes: %{INT:mysql.slowlog.merge_passes:int}'
              - ' Priority_queue: %{WORD:mysql.slowlog.priority_queue:boolean}'
              - ' Log_slow_rate_type: %{WORD:mysql.slowlog.log_slow_rate_type}'
              - ' Log_slow_rate_limit: %{INT:mysql.slowlog.log_slow_rate_limit:int}'
              - ' InnoDB_trx_id: %{WORD:mysql.slowlog.innodb.trx_id}'
              - ' InnoDB_IO_r_ops: %{INT:mysql.slowlog.innodb.io_r_ops:int}'
              - ' InnoDB_IO_r_bytes: %{INT:mysql.slowlog.innodb.io_r_bytes:int}'
              - ' InnoDB_IO_r_wait: %{NUMBER:mysql.slowlog.innodb.io_r_wait.sec:float}'
              - ' InnoDB_rec_lock_wait: %{NUMBER:mysql.slowlog.innodb.rec_lock_wait.sec:float}'
              - ' InnoDB_queue_wait: %{NUMBER:mysql.slowlog.innodb.queue_wait.sec:float}'
              - ' InnoDB_pages_distinct: %{INT:mysql.slowlog.innodb.pages_distinct:int}'
        - drop_fields: {fields: [mysql.slowlog.header], ignore_missing: true}
        - timestamp: {field: _@timestamp, layouts: [UNIX], keep_field: false, ignore_missing: true}
        - *related_ip
        - *related_user
