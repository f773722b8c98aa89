# The server scenarios of the MCP conformance suite that haft does not pass, in this revision.
server:
  # haft does not offer sampling. Each of these needs a tool that uses the client's model.
  - input-required-result-basic-sampling
  - input-required-result-capability-check
  - input-required-result-multiple-input-requests
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  # It does not ask for the client's roots: the workspace is the host's choice.
  - input-required-result-basic-list-roots
