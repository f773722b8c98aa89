# The server scenarios of the MCP conformance suite that haft does not pass, in this revision.
server:
  # haft does not offer MCP's logging. Its logs go to standard error, and a tool reports progress.
  - logging-set-level
  - tools-call-with-logging
  # It does not offer sampling: a tool cannot use the client's model.
  - tools-call-sampling
