spool:
  path: payments-spool
  classes:
    audit: {priority: 2, retain: 2557d}
outputs:
  - {type: file, path: books, filename: payments}
