spool.path: shipper-spool
inputs: [{type: counter, to: 100}]
processors: [{parity: {}}]
outputs: [{type: ledger, path: ledger.txt}]
