summary: The syslog and authentication logs of a Linux system.
filesets:
  syslog:
    var:
      paths: [/var/log/messages*, /var/log/syslog*]
      timezone: Local
    input:
      type: filestream
      paths: ${var.paths}
      parsers: &indented_lines_continue
        - multiline: {pattern: '^\s', match: after}
      processors:
        - &kind
          add_fields: {target: event, fields.kind: event}
        - &header
          grok:
            patterns:
              - '^%{STAMP:_@timestamp}(?: %{HOST})?+(?: %{BUSYBOX_LEVEL})?+(?: ++%{PROGRAM})? *+%{GREEDYDATA:message}'
              # RFC 5424. Structured data stays in the message.
              - '^<%{INT:log.syslog.priority:int}>1 %{TIMESTAMP_ISO8601:_@timestamp} (?:-|%{HOST}) (?:-|%{NOTSPACE:process.name}) (?:%{INT:process.pid:int}|\S++) (?:-|%{NOTSPACE:log.syslog.msgid}) (?:-(?= |$))? *+%{GREEDYDATA:message}'
            pattern_definitions:
              STAMP: '(?>%{SYSLOGTIMESTAMP}(?: 20\d\d(?= ++[^\s\[:]++ ))?|%{TIMESTAMP_ISO8601})(?= |$)'
              HOST: '(?!last message repeated)(?<host.hostname>%{WORD_CHARACTER}[^\s\[:]*+|%{IPV6})(?= |$)'
              BUSYBOX_LEVEL: '(?<log.syslog.facility.name>[a-z]++\d?)\.(?=%{LOGLEVEL} )%{WORD:log.level}'
              # A name may have spaces only where a pid shows that it is one.
              PROGRAM: '(?<process.name>[^\s\[]+)(?:%{PID}:?|:)(?= |$)|(?<process.name>[^\[:]{1,64}+)%{PID}:(?= |$)'
              PID: '\[(?<process.pid:int>\d{1,18}+)\]'
        - &time
          timestamp:
            field: _@timestamp
            layouts: ['Jan _2 15:04:05', 'Jan _2 15:04:05 2006', ISO8601]
            timezone: ${var.timezone}
            keep_field: false
            ignore_missing: true
        - &related_host
          append: {target_field: related.hosts, fields: [host.hostname], ignore_missing: true}

  auth:
    var:
      paths: [/var/log/auth.log*, /var/log/secure*]
      timezone: Local
    input:
      type: filestream
      paths: ${var.paths}
      parsers: *indented_lines_continue
      processors:
        - *kind
        - *header
        - *time
        - *related_host

        # A client chooses the name of an unknown user, which may itself hold " from 10.0.0.1", so
        # there the last address counts. After a known user it is the first: a certificate's id,
        # which the client chooses too, may follow.
        - grok:
            when.regexp.process.name: ^sshd
            ignore_failure: true
            patterns:
              - '%{START}%{RESULT:system.auth.ssh.event} %{NOTSPACE:system.auth.ssh.method} for %{WHO} from %{PEER} ssh2(?:: (?<system.auth.ssh.signature>.*?))?%{END}'
              - '%{START}(?<system.auth.ssh.event>Invalid) user (?<user.name>.*) from %{PEER}%{END}'
              - '%{START}(?:error: )?(?<event.reason>maximum authentication attempts exceeded) for %{WHO} from %{PEER} ssh2%{END}'
              - '%{START}error: PAM: (?>(?<event.reason>.*?) for )%{WHO} from %{PEER}%{END}'
              - '%{START}User (?<user.name>.*?) (?:from %{PEER} )?(?<event.reason>not allowed because .*?)%{END}'
              # All that a server which takes only keys says of a client without one.
              - '%{START}(?!%{TWO_PORTS})(?<event.reason>%{LEFT}) (?:authenticating|invalid) user (?<user.name>.*) %{SOURCE_ADDRESS} %{PORT}(?::.*?)?%{END}'
              - '%{START}Disconnecting: (?<event.reason>Too many authentication failures) for (?:invalid user )?(?<user.name>.*?)(?: from %{PEER} ssh2)?%{END}'
              - '%{START}(?<event.reason>ROOT LOGIN REFUSED) FROM %{PEER}'
              - '%{START}fatal: (?<event.reason>Access denied) for user (?<user.name>.*) by PAM account configuration'
              - '%{START}(?:fatal: )?Timeout before authentication for (?:connection from )?%{PEER}'
              - '%{START}drop connection #\d+ from \[%{SOURCE_ADDRESS}\]:%{INT:source.port:int} '
              - '%{START}Did not receive identification string from (?=%{IP:system.auth.ssh.dropped_ip})%{PEER}'
              - '%{START}(?:error: )?(?:%{LEFT}|Received disconnect from|Connection from|Unable to negotiate with|banner exchange: Connection from) (?:user %{NOTSPACE:user.name} )?(?=%{IP})%{PEER}'
              - '%{START}subsystem request for \S+ by user %{NOTSPACE:user.name}'
            pattern_definitions: &parts
              # rsyslog can put one line in place of several that are the same.
              START: '^(?:message repeated %{INT:system.auth.repeated:int} times: \[ *)?'
              END: '(?: \[preauth\])?\]? *$'
              RESULT: Accepted|Failed|Partial|Postponed
              WHO: '(?:invalid|illegal) user (?<user.name>.*)|(?<user.name>.*?)'
              PORT: 'port %{INT:source.port:int}'
              PEER: '%{SOURCE_ADDRESS}(?: %{PORT})?'
              TWO_PORTS: '(?>.*? port \d).* port \d'
              LEFT: Connection (?:closed|reset) by|Disconnected from|Disconnecting
              PAM: '%{START}(?:pam_\w+\([^)]*\): |PAM )?'
              # A directory's names may have spaces.
              NAME: '[^\s(]++(?: (?!by )[^\s(]++)*+'
              OPENER: '(?:LOGIN(?=\()|%{NAME:user.name})?\(uid=%{INT:user.id}\)'
              PLACE: '(?:HOST=\S+ ; )?(?:TTY=%{NOTSPACE:system.auth.sudo.tty} ; )?(?:CHROOT=.*? ; )?PWD=%{DATA:system.auth.sudo.pwd}'
              ROLE: '(?:USER=(?<user.effective.name>%{DATA:system.auth.sudo.user})|GROUP=.*?)(?: ; (?:GROUP|TSID|ENV)=.*?)?'

        - grok:
            when.regexp.process.name: ^sudo
            ignore_failure: true
            patterns: '^(?<user.name>[^:]+?) : (?:(?<system.auth.sudo.error>[^=;]+) ; )?%{PLACE} ; %{ROLE} ; COMMAND=(?<system.auth.sudo.command>.*)'
            pattern_definitions: *parts

        - grok:
            when.equals.process.name: dropbear
            ignore_failure: true
            patterns:
              - "^(?<event.reason>Bad (?:PAM )?password attempt) for '(?<user.name>.*)' from %{ENDPOINT}"
              - '^(?<event.reason>Login attempt for nonexistent user)(?: from %{ENDPOINT})?'
            pattern_definitions:
              ENDPOINT: '%{SOURCE_ADDRESS}:%{INT:source.port:int}$'

        # PAM, for any program, then su, login and systemd-logind. user.name is who acts, and
        # user.effective.name whom they become.
        - grok:
            ignore_failure: true
            patterns:
              - '%{PAM}session (?<system.auth.pam.session>opened) for user %{NAME:user.effective.name}(?:\(uid=%{INT:user.effective.id}\))?(?: by %{OPENER})?'
              - '%{PAM}session (?<system.auth.pam.session>closed) for user %{NAME:user.name}'
              - '%{START}pam_\w+\(su(?:-l)?:auth\): (?<event.reason>authentication failure);.*? ruser=%{NOTSPACE:user.name} rhost=\S* +user=(?<user.effective.name>.*?)\s*%{END}'
              - '%{PAM}(?:\d+ more )?(?<event.reason>authentication failure)s?;.*? rhost=%{SOURCE_ADDRESS}?\s*(?:user=(?<user.name>.*?)\s*%{END})?'
              - '%{PAM}(?<event.reason>Consecutive login failures) for user %{NOTSPACE:user.name}'
              - '%{PAM}(?<event.reason>Access denied) for user (?<user.name>.*): \d+ \('
              - '%{PAM}user %{NAME:user.name} \(\d+\) (?<event.reason>tally) \d+, deny '
              - '%{PAM}account %{NOTSPACE:user.name} (?<event.reason>has expired)'
              - '%{PAM}(?<event.reason>access denied) for user `(?<user.name>[^'']*)'' from `(?:(?=%{IP})%{SOURCE_ADDRESS})?'
              - '%{PAM}(?<event.reason>password check failed) for user \((?<user.name>.*)\)'
              - '%{PAM}password changed for %{NOTSPACE:user.name}'
              - '^(?:(?<event.reason>FAILED SU) )?\(to %{NOTSPACE:user.effective.name}\) %{NOTSPACE:user.name} on '
              - '^(?:(?<event.reason>FAILED su)|Successful su) for %{NOTSPACE:user.effective.name} by %{NOTSPACE:user.name}'
              - '^(?<event.reason>FAILED LOGIN|TOO MANY LOGIN TRIES) (?:.*?(?i:from) ''?(?=%{IP})%{SOURCE_ADDRESS}''? FOR|.*?FOR) ''?(?:UNKNOWN|\(unknown\)|(?<user.name>[^'',]*))'
              - '^New session \S+ of user ''?(?<user.name>[^\s'']+?)(?:''|\.$)'
            pattern_definitions: *parts

        - add_fields:
            when.has_fields: [event.reason]
            target: event
            fields: {category: [authentication], type: [info], outcome: failure}
        - add_fields:
            when.equals.system.auth.ssh.event: Accepted
            target: event
            fields: {category: [authentication, session], type: [info], action: ssh_login, outcome: success}
        - add_fields:
            when.regexp.system.auth.ssh.event: ^(Failed|Invalid)$
            target: event
            fields: {category: [authentication], type: [info], action: ssh_login, outcome: failure}
        - add_fields:
            when.has_fields: [system.auth.sudo.command]
            target: event
            fields: {action: sudo, outcome: success}
        - add_fields:
            when.has_fields: [system.auth.sudo.error]
            target: event
            fields: {category: [authentication], type: [info], outcome: failure}

        - if: {regexp.process.name: '^(user|group)(add|mod|del)$'}
          then:
            - grok:
                ignore_failure: true
                patterns:
                  - '^new user: name=(?<user.name>[^,]+), UID=%{INT:user.id}, GID=%{INT:group.id}(?:, home=(?<system.auth.useradd.home>.*?)(?:, shell=(?<system.auth.useradd.shell>[^,]*).*)?$)?'
                  - '^new group: name=(?<group.name>(?<system.auth.groupadd.name>[^,]+)), GID=(?<group.id>%{INT:system.auth.groupadd.gid})'
                  - "^(?:add|delete) '(?<user.name>[^']+)' (?:to|from) (?:shadow )?group '(?<group.name>[^']+)'"
                  - "^(?:delete|change|lock|unlock|failed adding) user (?:name )?'(?<user.name>[^']+)'"
                  - "^(?:removed (?:shadow )?)?group '(?<group.name>[^']+)'"
            - add_fields: {target: event, fields: {category: [iam], outcome: success}}
            - add_fields: {when.regexp.message: '(?i)^(failed|cannot) ', target: event, fields.outcome: failure}
            - append: {when.regexp.process.name: ^user, target_field: event.type, values: [user]}
            - append: {when.regexp.process.name: ^group, target_field: event.type, values: [group]}
            - append: {when.regexp.process.name: add$, target_field: event.type, values: [creation]}
            - append: {when.regexp.process.name: mod$, target_field: event.type, values: [change]}
            - append: {when.regexp.process.name: del$, target_field: event.type, values: [deletion]}

        - append: {target_field: related.ip, fields: [source.ip], ignore_missing: true}
        - append:
            target_field: related.user
            fields: [user.name, user.effective.name]
            ignore_missing: true
            allow_duplicate: false
