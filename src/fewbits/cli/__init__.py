"""The `fewbits` command: parse, call, print."""
