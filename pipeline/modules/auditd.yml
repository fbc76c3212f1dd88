summary: The log of the Linux audit daemon, one event for each record.
filesets:
  log:
    var:
      paths: [/var/log/audit/audit.log*]
    input:
      type: filestream
      paths: ${var.paths}
      processors:
        - add_fields: {target: event, fields.kind: event}
        - decode_auditd: {tag_on_failure: [_grokparsefailure]}
        - append:
            target_field: related.user
            fields: [user.name, user.audit.name, user.effective.name, user.target.name]
            ignore_missing: true
            allow_duplicate: false
        - append:
            target_field: related.ip
            fields: [source.ip, destination.ip]
            ignore_missing: true
            allow_duplicate: false
