"""What the built-in modules make of the forms that their logs take."""
from harness.shaping import assert_fields, run_once

FILESETS = {"nginx": ["access", "error"], "apache": ["access", "error"], "auditd": ["log"],
            "system": ["syslog", "auth"], "mysql": ["error", "slowlog"]}


def expect(holdfast, dataset, cases):
    """Each case is the text of an event, and its fields or None if it is to be left out.
    The machine is an hour ahead of UTC."""
    module, fileset = dataset.split(".")
    log = holdfast.folder / "in.log"
    log.write_text("".join(text + "\n" for text, _ in cases))
    entry = {"module": module, **{name: {"enabled": False} for name in FILESETS[module]},
             fileset: {"var.paths": [log]}}
    events = run_once(holdfast, {"TZ": "CET-1"}, modules=[entry])
    expected = [fields for _, fields in cases if fields is not None]
    assert len(events) == len(expected), events
    for event, fields in zip(events, expected):
        assert_fields(event, {"event.dataset": dataset, "_@timestamp": None, **fields})
    return events


def test_nginx_access(holdfast):
    tail = '[10/Oct/2024:13:55:36 +0000] "GET / HTTP/2.0" 304 0 "-" "a"'
    expect(holdfast, "nginx.access", [
        (f'2001:db8::1 - - {tail} "10.0.0.2, 10.0.0.3"',
         {"source.ip": "2001:db8::1", "nginx.access.forwarded_for": "10.0.0.2, 10.0.0.3"}),
        (f"10.0.0.1, 10.0.0.2 - - {tail} 0.003", {"source.ip": "10.0.0.1", "user.name": None}),
        (f"unix: - [a] {tail}", {"source.ip": None, "user.name": "[a]", "http.version": "2.0"}),
        ('10.0.0.1 - - [32/Oct/2024:13:55:36 +0000] "" 400 0 "-" "-"',
         {"_@timestamp": "32/Oct/2024:13:55:36 +0000", "tags": ["_timestampparsefailure"]}),
    ])


def test_the_client_behind_proxies_and_virtual_hosts(holdfast):
    tail = '- - [10/Oct/2024:13:55:36 +0000] "GET / HTTP/1.1" 200 1'
    hops = "nginx.access.remote_ip_list"
    expect(holdfast, "nginx.access", [
        (f"10.0.0.2, 203.0.113.9, 10.0.0.1 {tail}",
         {"source.ip": "203.0.113.9", "source.address": "203.0.113.9",
          hops: ["10.0.0.2", "203.0.113.9", "10.0.0.1"], "related.ip": ["203.0.113.9"],
          "event.kind": "event", "event.category": ["web"], "event.type": ["access"]}),
        (f'"unknown,fd00::1,172.31.0.1" 172.32.0.1 {tail}',
         {"source.ip": "172.32.0.1", hops: ["unknown", "fd00::1", "172.31.0.1", "172.32.0.1"]}),
        (f"2001:db8::9, 10.0.0.1 10.0.0.2 {tail}",
         {"source.ip": "2001:db8::9", "destination.domain": None}),
        (f'"203.0.113.9" 10.0.0.2 {tail}', {"source.ip": "203.0.113.9"}),
        (f"- 10.0.0.2 {tail}", {"source.ip": "10.0.0.2", "user.name": None, hops: ["10.0.0.2"]}),
        (f"203.0.113.9:4711 {tail}", {"source.ip": "203.0.113.9", "source.port": 4711}),
        (f"10.0.0.1, [2001:db8::9]:5 {tail}", {"source.ip": "2001:db8::9", "source.port": 5}),
        (f"203.0.113.9:{'9' * 20} {tail}", {"source.port": None, "tags": None}),
        (f"10.0.0.1 (203.0.113.9, 10.0.0.2) {tail}",
         {"source.ip": "10.0.0.1", "destination.ip": None, "user.name": None}),
        (f"10.0.0.1 - 203.0.113.9 {tail}", {"source.ip": "10.0.0.1", "user.name": None}),
        (f"unix: {tail}", {"source.address": "unix:", "source.domain": None}),
        (f"shop.test 10.0.0.1, 203.0.113.9 {tail}",
         {"destination.domain": "shop.test", "url.domain": "shop.test",
          "source.ip": "203.0.113.9"}),
        (f"[2001:db8::1]:443 10.0.0.1 {tail}",
         {"destination.ip": "2001:db8::1", "destination.port": 443,
          "related.ip": ["10.0.0.1", "2001:db8::1"]}),
    ])


def test_columns_of_other_formats_are_not_misread(holdfast):
    head = "10.0.0.1 - - [10/Oct/2024:13:55:36 +0000]"
    expect(holdfast, "nginx.access", [
        (f'{head} "GET / HTTP/1.1" 200 0.003', {"tags": ["_grokparsefailure"]}),
        (f'{head} "GET / HTTP/1.1" 200 1 "-" "a" "0.003"', {"nginx.access.forwarded_for": None}),
        (f'{head} "GET / HTTP/1.1" 000 0', {"event.outcome": None, "tags": None}),
        (f'{head} "GET http://a:{"9" * 20}/b HTTP/1.1" 400 0',
         {"url.port": None, "url.path": "/b"}),
    ])


def test_the_parts_of_a_url(holdfast):
    expect(holdfast, "nginx.access", [
        (f'::1 - - [10/Oct/2024:13:55:36 +0000] "{request}" 200 1', fields)
        for request, fields in [
            ("GET /caf%C3%A9/a+b%20c.tar.gz?q=%20.x HTTP/1.1",
             {"url.path": "/café/a+b c.tar.gz", "url.extension": "gz", "url.query": "q=%20.x",
              "url.original": "/caf%C3%A9/a+b%20c.tar.gz?q=%20.x"}),
            ("GET /v1.2/100%/%2541%00%4 HTTP/1.1",
             {"url.path": "/v1.2/100%/%41%00%4", "url.extension": None}),
            ("GET /caf%E9%20 HTTP/1.1", {"url.path": "/caf%E9%20"}),
            ("get /a b.txt HTTP/1.0",
             {"http.request.method": "get", "url.path": "/a b.txt", "url.extension": "txt"}),
            ("GET HTTP://a.test:81/b?c HTTP/1.1",
             {"url.scheme": "http", "url.domain": "a.test", "url.port": 81, "url.path": "/b"}),
            ("CONNECT a.test:443 HTTP/1.1",
             {"url.domain": "a.test", "url.port": 443, "url.path": None, "url.extension": None}),
            ("OPTIONS / RTSP/1.0", {"url.original": None}),
        ]])


def test_ingress_controller(holdfast):
    head = '- [10/Oct/2024:13:55:36 +0000] "GET / HTTP/2.0" 200 7 "-" "a" 31 0.35'
    own = "nginx.ingress_controller."
    expect(holdfast, "nginx.ingress_controller", [
        (f"10.0.0.1 - {head} [shop-80] [canary-80] 10.1.0.1:80, 10.1.0.2:80 : [fd00::3]:81 "
         "0, 0 : 7 0.1, - : 0.2 502, - : 200 f00d",
         {own + "upstream_address_list": ["10.1.0.1:80", "10.1.0.2:80", "[fd00::3]:81"],
          own + "upstream.ip": "fd00::3", own + "upstream.port": 81,
          own + "upstream.name": "shop-80", own + "upstream.alternative_name": "canary-80",
          own + "upstream.response.time": 0.3, own + "upstream.response.length": 7,
          own + "upstream.response.status_code": 200, own + "http.request.time": 0.35,
          own + "upstream.response.status_code_list": ["502", "-", "200"],
          "http.request.id": "f00d", "related.ip": ["10.0.0.1", "fd00::3"]}),
        (f"10.0.0.1 - {head} [] [] - - - - f00d",
         {own + "upstream.response.time": None, own + "upstream_address_list": None,
          own + "http.request.length": 31, "event.outcome": "success"}),
        (f"10.0.0.1 - [10.0.0.1] - {head} [shop-80] unix:/run/a.sock 7 0.002 200 f00d",
         {own + "upstream.ip": None, own + "upstream.response.time": 0.002, "user.name": None}),
    ])


def test_nginx_error(holdfast):
    expect(holdfast, "nginx.error", [
        ("2024/10/10 13:55:36 [error] 7#8: *9 FastCGI sent in stderr: a\nStack trace:\n#0 b",
         {"message": "FastCGI sent in stderr: a\nStack trace:\n#0 b", "process.thread.id": 8,
          "@timestamp": "2024-10-10T12:55:36.000Z"}),
        ('2024/10/10 13:55:37 [error] 7#7: *1 user "ann": password mismatch, client: ::1, server: ',
         {"user.name": "ann", "source.ip": "::1", "event.outcome": "failure",
          "event.category": ["web", "authentication"]}),
        ('2024/10/10 13:55:37 [error] 7#7: *1 user "a, client: 10.0.0.9, server: b" was not found '
         'in "/etc/pw", client: ::1, server: _', {"source.ip": None, "event.outcome": "failure"}),
        ("2024/10/10 13:55:37 [notice] 7#7: signal process started",
         {"log.level": "notice", "nginx.error.connection_id": None}),
    ])


def test_apache_access(holdfast):
    time = "[10/Oct/2024:13:55:36 -0700]"
    expect(holdfast, "apache.access", [
        (rf'site.test:80 ::1 - - {time} "GET /no?a=\"b\" HTTP/1.1" 404 236 "-" "x \"y\""',
         {"destination.domain": "site.test", "destination.port": 80, "source.ip": "::1",
          "url.query": r'a=\"b\"', "user_agent.original": r'x \"y\"', "event.outcome": "failure",
          "@timestamp": "2024-10-10T20:55:36.000Z"}),
        (f'pc.example.net - ann lee {time} "POST /a HTTP/1.0" 201 -',
         {"source.domain": "pc.example.net", "source.ip": None, "destination.domain": None,
          "user.name": "ann lee", "http.response.body.bytes": None, "event.outcome": "success"}),
        (f'10.0.0.1 ident ann {time} "GET /a b HTTP/1.0" 400 1 "-" "a b c"',
         {"source.ip": "10.0.0.1", "destination.domain": None, "user.name": "ann"}),
        (f'site.test 10.0.0.1 - "" {time} "-" 408 -',
         {"destination.domain": "site.test", "user.name": None, "url.original": None}),
        (f'site.test 10.0.0.1 - ann lee {time} "GET / HTTP/1.0" 200 1 "http://a.test/"',
         {"source.ip": "10.0.0.1", "related.user": ["ann lee"],
          "http.request.referrer": "http://a.test/"}),
        (f'{time} 10.0.0.1 TLSv1 AES256-SHA "GET /a HTTP/1.1" 12',
         {"source.ip": "10.0.0.1", "tls.version": "1.0", "tls.version_protocol": "tls",
          "tls.cipher": "AES256-SHA", "http.response.body.bytes": 12, "event.outcome": None}),
        (f'site.test:80 10.0.0.1 - ann lee {time} "GET / HTTP/1.0" 200 1',
         {"destination.domain": "site.test", "source.ip": "10.0.0.1", "user.name": "ann lee"}),
    ])


def test_apache_error(holdfast):
    time = "[Fri Oct  4 21:15:31.470734 2024]"
    expect(holdfast, "apache.error", [
        (f"{time} [authz_core:error] [pid 12:tid 13] [client ::1:3989] AH01630: client denied",
         {"apache.error.module": "authz_core", "log.level": "error", "process.pid": 12,
          "process.thread.id": 13, "source.ip": "::1", "source.port": 3989,
          "message": "AH01630: client denied", "@timestamp": "2024-10-04T20:15:31.470734Z"}),
        (f"{time} [proxy:error] [pid 12] (111)Connection refused: [client 10.0.0.1:5] AH01084: a",
         {"source.ip": "10.0.0.1", "error.message": "(111)Connection refused",
          "message": "AH01084: a"}),
        ("[Sun Dec 04 04:47:44 2005] [error] [client 10.0.0.1] File does not exist",
         {"log.level": "error", "source.ip": "10.0.0.1", "message": "File does not exist"}),
        ("[Sun Dec 04 04:47:44 2005] [info] [client 2001:db8::5:1] File does not exist: /a b, "
         "referer: http://a.test/",
         {"source.ip": "2001:db8::5:1", "source.port": None, "file.path": "/a b",
          "http.request.referrer": "http://a.test/", "event.type": ["info"]}),
        ("[2024-10-04 21:15:31.470734] [ssl:trace3] [pid 1] ssl_io.c(24): [client ::1:5] a",
         {"log.level": "trace3", "log.origin.file.line": 24, "source.port": 5, "message": "a",
          "@timestamp": "2024-10-04T20:15:31.470734Z"}),
        (f'{time} [auth_basic:error] [pid 1] [client ::1:5] AH01617: user ann: authentication '
         'failure for "/a": Password Mismatch',
         {"user.name": "ann", "event.code": "AH01617", "event.outcome": "failure",
          "event.type": ["error"]}),
        (f"{time} [auth_basic:error] [pid 1] [client ::1:5] AH01618: user bob not found: /a",
         {"user.name": "bob", "event.reason": "not found"}),
        (f"{time} [auth_digest:error] [pid 1] [client ::1:5] AH01790: user `bob' in realm `a' not "
         "found: /a", {"user.name": "bob", "event.reason": "not found"}),
        ("sh: 1: convert: not found",
         {"message": "sh: 1: convert: not found", "tags": ["_grokparsefailure"]}),
    ])


def test_syslog(holdfast):
    events = expect(holdfast, "system.syslog", [
        ("Jun  4 15:16:01 pi postfix/smtpd[19]: a: b\n\tand more",
         {"host.hostname": "pi", "process.name": "postfix/smtpd", "process.pid": 19,
          "message": "a: b\n\tand more"}),
        ("2024-06-04T15:16:01.123456+02:00 pi kernel: [ 1.5] usb 1-1: new device",
         {"@timestamp": "2024-06-04T13:16:01.123456Z", "process.name": "kernel",
          "process.pid": None, "message": "[ 1.5] usb 1-1: new device"}),
        ("Jun  4 15:16:02 --- last message repeated 1 time ---",
         {"host.hostname": None, "message": "--- last message repeated 1 time ---"}),
        ("Jun  4 15:16:02 last message repeated 2 times", {"host.hostname": None}),
        ("Jun  4 15:16:02  cron[7]: a", {"host.hostname": None, "process.pid": 7, "message": "a"}),
        ("Jun  4 15:16:02 2021 srx mgd[7]: a",
         {"@timestamp": "2021-06-04T14:16:02.000Z", "host.hostname": "srx", "process.name": "mgd"}),
        ("Jun  4 15:16:02 2021 cron[7]: a", {"host.hostname": "2021", "process.name": "cron"}),
        ("Jun  4 15:16:02 kernel: a", {"host.hostname": None, "process.name": "kernel"}),
        ("Jun  4 15:16:02 2001:db8::7 Photo Helper[7]: a",
         {"related.hosts": ["2001:db8::7"], "process.name": "Photo Helper", "message": "a"}),
        ("Jun  4 15:16:02 pi daemon.warn dnsmasq[7]: a",
         {"process.name": "dnsmasq", "log.level": "warn", "message": "a"}),
        ("<30>1 2024-06-04T15:16:01Z pi cron 7 - - a",
         {"host.hostname": "pi", "process.name": "cron", "process.pid": 7, "message": "a"}),
        ("Jun  4 15:16:02 pi last message repeated 2 times",
         {"process.name": None, "message": "last message repeated 2 times"}),
    ])
    assert events[0]["@timestamp"].endswith("-06-04T14:16:01.000Z")


def test_auth(holdfast):
    head = "Jun  4 15:16:01 pi"
    expect(holdfast, "system.auth", [
        (f"{head} sshd-session[1]: Accepted publickey for ann from fe80::1%eth0 port 5 ssh2: "
         "ED25519 SHA256:a",
         {"system.auth.ssh.event": "Accepted", "system.auth.ssh.method": "publickey",
          "user.name": "ann", "source.ip": "fe80::1", "source.address": "fe80::1%eth0",
          "source.port": 5, "system.auth.ssh.signature": "ED25519 SHA256:a",
          "event.action": "ssh_login", "event.outcome": "success"}),
        (f"{head} sshd[1]: Failed password for invalid user a from 10.0.0.9 port 1 ssh2: b "
         "from 10.0.0.1 port 5 ssh2",
         {"user.name": "a from 10.0.0.9 port 1 ssh2: b", "source.ip": "10.0.0.1",
          "event.outcome": "failure"}),
        (f"{head} sshd[1]: Invalid user  from 10.0.0.1",
         {"user.name": None, "source.ip": "10.0.0.1", "event.outcome": "failure"}),
        (f"{head} sudo:      ann : TTY=pts/0 ; PWD=/home/ann ; USER=root ; COMMAND=/bin/ls -l",
         {"user.name": "ann", "system.auth.sudo.tty": "pts/0", "system.auth.sudo.pwd": "/home/ann",
          "system.auth.sudo.user": "root", "system.auth.sudo.command": "/bin/ls -l",
          "event.outcome": "success"}),
        (f"{head} sudo: bob : user NOT in sudoers ; PWD=/ ; USER=root ; COMMAND=/bin/sh",
         {"system.auth.sudo.error": "user NOT in sudoers", "event.outcome": "failure"}),
        (f"{head} CRON[2]: pam_unix(cron:session): session opened for user root(uid=0) by (uid=0)",
         {"system.auth.pam.session": "opened", "user.name": None, "user.id": "0",
          "user.effective.name": "root"}),
        (f"{head} sudo: pam_unix(sudo:session): session opened for user root by deploy(uid=1000)",
         {"user.name": "deploy", "user.id": "1000", "user.effective.name": "root",
          "related.user": ["deploy", "root"]}),
        (f"{head} login(pam_unix)[1]: session opened for user ann by LOGIN(uid=0)",
         {"user.name": None, "user.effective.name": "ann"}),
        (f"{head} su[1]: pam_unix(su:session): session opened for user ann lee by bob ray(uid=5)",
         {"user.name": "bob ray", "user.effective.name": "ann lee"}),
        (f"{head} sudo: ann : TTY=pts/0 ; PWD=/ ; GROUP=adm ; COMMAND=/bin/ls",
         {"user.name": "ann", "system.auth.sudo.command": "/bin/ls"}),
        (f"{head} sshd[1]: drop connection #0 from [10.0.0.1]:5 on [10.0.0.2]:22 penalty: failed "
         "authentication", {"source.ip": "10.0.0.1", "source.port": 5}),
        (f"{head} sshd[1]: Timeout before authentication for connection from 10.0.0.1 to 10.0.0.2",
         {"source.ip": "10.0.0.1"}),
        (f"{head} sshd[1]: ROOT LOGIN REFUSED FROM 10.0.0.1 port 5",
         {"source.ip": "10.0.0.1", "event.outcome": "failure"}),
        (f"{head} dropbear[1]: Login attempt for nonexistent user from 10.0.0.1:5",
         {"source.ip": "10.0.0.1", "event.outcome": "failure"}),
        (f"{head} su[1]: (to root) ann on pts/0",
         {"user.name": "ann", "user.effective.name": "root", "event.outcome": None}),
        (f"{head} sshd[1]: Failed publickey for ann from 10.0.0.1 port 5 ssh2: RSA-CERT ID a "
         "from 10.0.0.9 port 1 ssh2", {"user.name": "ann", "source.ip": "10.0.0.1"}),
        (f"{head} sshd[1]: Disconnecting invalid user a 10.0.0.1 port 5: Change of username or "
         "service not allowed: (a,b) -> (c 10.0.0.9 port 1: ,b)", {"source.ip": None}),
        (f"{head} sshd[1]: Disconnected from user ann 10.0.0.1 port 5",
         {"user.name": "ann", "source.port": 5, "event.outcome": None}),
        (f"{head} sshd[1]: Received disconnect from 10.0.0.1 port 5:11: Bye Bye [preauth]",
         {"source.ip": "10.0.0.1", "source.port": 5, "event.outcome": None}),
        (f"{head} systemd-logind[4]: New session 3 of user ann.lee.", {"user.name": "ann.lee"}),
        (f"{head} sshd[1]: pam_unix(sshd:auth): authentication failure; logname= uid=0 "
         "ruser= rhost=pc.example.net  user=root",
         {"source.domain": "pc.example.net", "user.name": "root", "event.outcome": "failure"}),
        (f"{head} useradd[3]: new user: name=eve, UID=1001, GID=1002, home=/home/eve",
         {"user.name": "eve", "user.id": "1001", "group.id": "1002"}),
        (f"{head} systemd-logind[4]: New seat seat0.",
         {"message": "New seat seat0.", "event.outcome": None}),
    ])


def test_failed_logins(holdfast):
    peer = "2001:db8::1 port 5"
    remote = [
        f"sshd[1]: Failed keyboard-interactive/pam for ann from {peer} ssh2 ",
        f"sshd[1]: message repeated 2 times: [ Failed password for ann from {peer} ssh2]",
        f"sshd-session[1]: Connection closed by authenticating user ann {peer} [preauth]",
        f"sshd[1]: Disconnected from invalid user ann {peer} [preauth]",
        f"sshd[1]: Disconnecting authenticating user ann {peer}: Too many authentication failures "
        "[preauth]",
        f"sshd[1]: error: maximum authentication attempts exceeded for invalid user ann from {peer}"
        " ssh2 [preauth]",
        "sshd[1]: error: PAM: Authentication failure for illegal user ann from 2001:db8::1",
        "sshd[1]: User ann from 2001:db8::1 not allowed because not listed in AllowUsers",
        "sshd[1]: PAM 2 more authentication failures; logname= uid=0 euid=0 tty=ssh ruser= "
        "rhost=2001:db8::1  user=ann",
        "sshd[1]: pam_access(sshd:account): access denied for user `ann' from `2001:db8::1'",
        "login[1]: FAILED LOGIN (1) on '/dev/pts/0' from '2001:db8::1' FOR 'ann', Authentication "
        "failure",
        "dropbear[1]: Bad password attempt for 'ann' from 2001:db8::1:5",
    ]
    local = [
        "su[1]: pam_unix(su-l:auth): authentication failure; logname=ann uid=1000 euid=0 tty=pts/0 "
        "ruser=ann rhost=  user=root",
        "sshd[1]: pam_sss(sshd:account): Access denied for user ann: 6 (Permission denied)",
        "sshd[1]: fatal: Access denied for user ann by PAM account configuration [preauth]",
        "sshd[1]: pam_tally2(sshd:auth): user ann (1000) tally 4, deny 3",
        "login[1]: FAILED LOGIN 1 FROM tty1 FOR ann, Authentication failure",
        "su[1]: FAILED SU (to root) ann on pts/0",
        "su[1]: FAILED su for root by ann",
        "sudo[1]:  ann : 3 incorrect password attempts ; TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=a",
        "unix_chkpwd[1]: password check failed for user (ann)",
        "sshd[1]: pam_faillock(sshd:auth): Consecutive login failures for user ann account "
        "temporarily locked",
        "sshd[1]: pam_unix(sshd:account): account ann has expired (account expired)",
    ]
    events = expect(holdfast, "system.auth", [
        (f"2024-06-04T15:16:01.123456+02:00 pi {line}",
         {"event.category": ["authentication"], "event.outcome": "failure", "user.name": "ann",
          "source.ip": "2001:db8::1" if line in remote else None, "source.domain": None})
        for line in remote + local])
    assert events[1]["system"]["auth"]["repeated"] == 2


def test_changes_to_accounts(holdfast):
    expect(holdfast, "system.auth", [(f"Jun  4 15:16:01 pi {line}", fields) for line, fields in [
        ("useradd[3]: new user: name=failsafe, UID=5, GID=6, home=/a, shell=/bin/sh, from=none",
         {"system.auth.useradd.home": "/a", "system.auth.useradd.shell": "/bin/sh",
          "event.category": ["iam"], "event.type": ["user", "creation"],
          "event.outcome": "success"}),
        ("useradd[3]: failed adding user 'eve', exit code: 9",
         {"user.name": "eve", "event.outcome": "failure"}),
        ("groupadd[3]: new group: name=ops, GID=7",
         {"group.name": "ops", "group.id": "7", "system.auth.groupadd.name": "ops"}),
        ("usermod[3]: add 'eve' to group 'sudo'",
         {"user.name": "eve", "group.name": "sudo", "event.type": ["user", "change"]}),
        ("groupdel[3]: group 'ops' removed",
         {"group.name": "ops", "event.type": ["group", "deletion"]}),
    ]])


def test_auditd(holdfast):
    stamp = "msg=audit(1700000000.123:45):"
    expect(holdfast, "auditd.log", [
        (f'type=SYSCALL {stamp} syscall=2 success=no ppid=1 pid=2 auid=1000 uid=0 euid=7 '
         'comm="CAFE" exe=2F6120622F63 key="watch"\x1dSYSCALL=open UID="root"',
         {"@timestamp": "2023-11-14T22:13:20.123Z", "event.action": "syscall",
          "auditd.log.sequence": 45, "process.pid": 2, "process.parent.pid": 1, "user.id": "0",
          "user.audit.id": "1000", "process.name": "CAFE", "process.executable": "/a b/c",
          "auditd.log.key": "watch", "auditd.log.euid": "7", "auditd.log.SYSCALL": "open",
          "auditd.log.pid": None, "auditd.log.data": None, "event.outcome": "failure"}),
        (f"node=pi type=USER_LOGIN {stamp} pid=3 uid=0 msg='op=login acct=\"ann\" "
         "exe=\"/usr/sbin/sshd\" hostname=? addr=10.0.0.1 res=success'",
         {"event.action": "logged-in", "auditd.log.record_type": "USER_LOGIN",
          "event.category": ["authentication"], "auditd.log.node": "pi",
          "auditd.log.op": "login", "auditd.log.hostname": None,
          "user.name": "ann", "source.ip": "10.0.0.1", "auditd.log.msg": None,
          "event.outcome": "success"}),
        (f"type=PROCTITLE {stamp} proctitle=6C73002D6C",
         {"process.title": "ls -l", "auditd.log.data": None}),
        (f"type=EOE {stamp} ", {"event.action": "eoe", "event.outcome": None}),
    ])


def audit_records(*cases):
    return [(f"type={kind} msg=audit(1700000000.123:45): {pairs}", fields)
            for kind, pairs, fields in cases]


def test_who_did_what_to_whom_in_audit_records(holdfast):
    admin = "pid=3 uid=0 auid=1000 ses=2"
    expect(holdfast, "auditd.log", audit_records(
        ("ADD_GROUP", f"{admin} msg='op=adding group to /etc/gshadow id=7 res=success'",
         {"auditd.log.op": "adding group to /etc/gshadow", "user.id": "1000", "group.id": "7",
          "user.effective.id": "0", "event.type": ["group", "creation"]}),
        ("ADD_GROUP", f"{admin} msg='op=add-group acct=\"ops\" res=failed'",
         {"group.name": "ops", "user.name": None, "event.outcome": "failure"}),
        ("ADD_USER", f"{admin} msg='op= id=8 res=success'\x1dUID=\"root\" AUID=\"ann\" ID=\"eve\"",
         {"user.name": "ann", "user.effective.name": "root", "user.target.name": "eve",
          "user.target.id": "8", "auditd.log.op": None, "auditd.log.res": "success",
          "related.user": ["ann", "root", "eve"]}),
        ("USER_AUTH", f"user {admin} msg='PAM: authentication acct=6F276E2065 : exe=\"/bin/su\" "
         "(hostname=a.test, addr=10.0.0.1, terminal=ssh res=failed)'",
         {"user.effective.name": "o'n e", "source.ip": "10.0.0.1", "user.terminal": "ssh",
          "event.outcome": "failure"}),
        ("USER", f"{admin} msg='uid=5 pid=6 sequence=7 res=success'",
         {"user.id": "0", "process.pid": 3, "auditd.log.sequence": 45}),
        ("LOGIN", "login pid=3 uid=0 old auid=4294967295 new auid=500 old ses=1 new ses=2",
         {"user.id": "4294967295", "user.effective.id": "500", "auditd.log.old_ses": "1"}),
        ("CONFIG_CHANGE", "audit_enabled=1 old=0 by auid=5 res=1",
         {"auditd.log.old": "0", "user.audit.id": "5", "event.outcome": "success"}),
        ("AVC", 'avc:  denied  { name_bind } for  pid=3 comm="a" src=80 permissive=0',
         {"event.action": "violated-selinux-policy", "auditd.log.seperms": "name_bind",
          "source.address": None}),
        ("AVC", 'apparmor="STATUS" operation="profile_load"', {"event.action": "avc"}),
        ("SYSCALL", "arch=c00000b7 exit=-13 a0=12 key=(null) egid=4\x1dAUID=\"unset\"",
         {"host.architecture": "aarch64", "process.exit_code": -13, "auditd.log.a0": "12",
          "auditd.log.key": None, "user.effective.group.id": "4", "user.audit.name": None}),
        ("SOCKADDR", "saddr=0200\x1dSADDR={ saddr_fam=inet laddr=10.0.0.1 }",
         {"auditd.log.SADDR": "saddr_fam=inet laddr=10.0.0.1", "auditd.log.saddr": "0200"}),
    ))


def test_the_arguments_in_audit_records(holdfast):
    many = " ".join(f'a{number}="{number}"' for number in range(2001))
    expect(holdfast, "auditd.log", audit_records(
        ("EXECVE", 'argc=5 a0="sh" a1=612062 a2="" a3_len=4 a3[0]=C3 a3[1]=A9 a4="CAFE"',
         {"process.args": ["sh", "a b", "", "é", "CAFE"], "process.args_count": 5,
          "process.executable": "sh", "auditd.log.a0": "sh", "auditd.log.a1": None}),
        ("EXECVE", 'a7="x" a8="y"', {"process.args": ["x", "y"], "process.executable": None}),
        ("USER_CMD", "msg='cwd=\"/\" cmd=6C73202D6C terminal=? res=success'",
         {"process.command_line": "ls -l", "process.args": ["ls", "-l"], "user.terminal": None}),
        ("EXECVE", many, {"process.args": None, "tags": ["_grokparsefailure"]}),
    ) + [("type=UNKNOWN[1329] msg=?", {"tags": ["_grokparsefailure"]})])


def test_mysql_error(holdfast):
    expect(holdfast, "mysql.error", [
        ("2024-01-02T03:04:05.123456Z 8 [Warning] [MY-010068] [Server] CA is self signed.\nmore",
         {"@timestamp": "2024-01-02T03:04:05.123456Z", "mysql.thread_id": 8,
          "log.level": "Warning", "event.code": "MY-010068", "event.provider": "Server",
          "message": "CA is self signed.\nmore"}),
        ("2024-01-02  3:04:05 0 [Note] InnoDB: 128 rollback segments are active.",
         {"@timestamp": "2024-01-02T02:04:05.000Z", "log.level": "Note",
          "message": "InnoDB: 128 rollback segments are active."}),
        ("2024-01-02  3:04:05 7 [Warning] Access denied for user 'a'@'10.0.0.9'@'10.0.0.1' "
         "(using password: YES)",
         {"user.name": "a'@'10.0.0.9", "source.ip": "10.0.0.1", "event.outcome": "failure",
          "event.category": ["database", "authentication"], "event.action": "logon-failed"}),
        ("2024-01-02  3:04:05 7 [ERROR] Aborted connection 7 to db: 'a' user: 'ann' host: 'pc' (b)",
         {"user.name": "ann", "source.domain": "pc", "event.outcome": None,
          "event.type": ["info", "error"]}),
        ("161209 13:08:33 mysqld_safe Starting",
         {"@timestamp": "2016-12-09T12:08:33.000Z", "message": "mysqld_safe Starting"}),
    ])


def test_mysql_slowlog(holdfast):
    expect(holdfast, "mysql.slowlog", [
        ("/usr/sbin/mariadbd, Version: 10.11.19-MariaDB-log (Debian 12). started with:\n"
         "Tcp port: 0  Unix socket: /run/s\nTime\t\t    Id Command\tArgument", None),
        ("# Time: 231114 22:13:20", None),
        ("# User@Host: ann[ann] @ localhost []\n# Thread_id: 3  Schema:   QC_hit: No\n"
         "# Query_time: 0.200354  Lock_time: 0.000076  Rows_sent: 1  Rows_examined: 20\n"
         "# Rows_affected: 0  Bytes_sent: 97\nSET timestamp=1700000000;\nselect 1,\n 2;",
         {"@timestamp": "2023-11-14T22:13:20.000Z", "user.name": "ann", "source.ip": None,
          "source.domain": "localhost", "mysql.thread_id": 3, "event.duration": 200354000,
          "mysql.slowlog.lock_time.sec": 0.000076, "mysql.slowlog.rows_sent": 1,
          "mysql.slowlog.rows_examined": 20, "mysql.slowlog.schema": None,
          "mysql.slowlog.query": "select 1,\n 2;", "mysql.slowlog.header": None}),
        ("# User@Host: ann[bob] @ pc [::1]\n# Schema: a  Last_errno: 1062  QC_Hit: No\n"
         "# Query_time: 1  Created_tmp_tables: 2  Tmp_table: Yes  Sort_rows: 3\n"
         "#   InnoDB_IO_r_wait: 0.25  InnoDB_trx_id: 1F\n#\n# explain: 1 Killed: 5\n#\n"
         "SET timestamp=1700000000;\nselect ' Rows_sent: 9';",
         {"mysql.slowlog.current_user": "bob", "mysql.slowlog.last_errno": 1062,
          "mysql.slowlog.query_cache_hit": False, "mysql.slowlog.tmp_tables": 2,
          "mysql.slowlog.tmp_table": True, "mysql.slowlog.sort_rows": 3,
          "mysql.slowlog.innodb.io_r_wait.sec": 0.25, "mysql.slowlog.innodb.trx_id": "1F",
          "mysql.slowlog.killed": None, "mysql.slowlog.rows_sent": None, "related.ip": ["::1"]}),
        ("/opt/My SQL/mysqld, Version: 8.0.36 (a). started with:\nTcp port: 0\nTime Id", None),
        ("# User@Host: a[a] @ pc []\n# Schema: Last_errno: 0\nSET timestamp=1;\nselect\n# Time: 12",
         {"mysql.slowlog.schema": None, "mysql.slowlog.query": "select\n# Time: 12"}),
        ("# Time: 2023-11-14T22:13:21.000000Z", None),
        ("# User@Host: app[app] @  [10.0.0.1]  Id:    12\n"
         "# Query_time: 2.000286  Lock_time: 0.000000 Rows_sent: 0  Rows_examined: 0\n"
         "use shop;\nSET insert_id=4,timestamp=1700000001;\n# administrator command: Ping;",
         {"source.ip": "10.0.0.1", "source.domain": None, "mysql.thread_id": 12,
          "mysql.slowlog.schema": "shop", "mysql.slowlog.query": "# administrator command: Ping;"}),
    ])
